/* Processors, memory, disks, firmware, and whatever virtualises them. */
#include "agent/grains/probe.h"

#include <stdlib.h>
#include <unistd.h>

static void add_processors(const struct probe *probe) {
    /* The kernel writes this file as it is read, and the first processor says it all. */
    struct str info = probe_read_start(probe, "/proc/cpuinfo");
    const char *model = probe_field(probe, info, "model name", ':');
    const char *flags = probe_field(probe, info, "flags", ':');
    flags = *flags ? flags : probe_field(probe, info, "Features", ':');
    value_set_int(probe->grains, "num_cpus", sysconf(_SC_NPROCESSORS_ONLN));
    value_set_text(probe->grains, "cpu_model", *model ? model : "Unknown");
    value_set(probe->grains, "cpu_flags", probe_words(probe, str_of(flags)));
}

static void add_memory(const struct probe *probe) {
    static const char *const fields[][2] = {{"mem_total", "MemTotal"}, {"swap_total", "SwapTotal"}};
    struct str info = probe_read_start(probe, "/proc/meminfo");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        int64_t kibibytes = strtoll(probe_field(probe, info, fields[i][1], ':'), NULL, 10);
        value_set_int(probe->grains, fields[i][0], kibibytes / 1024);
    }
}

static void add_disks(const struct probe *probe) {
    struct value *disks = value_list(probe->arena), *ssds = value_list(probe->arena);
    const struct value *names = probe_list(probe, "/sys/block");
    for (size_t i = 0; i < names->list.len; i++) {
        struct value *name = names->list.items[i];
        /* Loop devices and the like come and go, and have no device behind them. */
        const char *folder = arena_printf(probe->arena, "/sys/block/%s", name->str.data);
        if (!probe_exists(probe, arena_printf(probe->arena, "%s/device", folder)))
            continue;
        const char *rotational = arena_printf(probe->arena, "%s/queue/rotational", folder);
        value_append(disks, name);
        if (str_is(probe_read(probe, rotational), "0"))
            value_append(ssds, name);
    }
    value_set(probe->grains, "disks", disks);
    value_set(probe->grains, "ssds", ssds);
}

static void add_firmware(const struct probe *probe) {
    static const char *const fields[][2] = {
        {"biosvendor", "bios_vendor"},      {"biosversion", "bios_version"},
        {"biosreleasedate", "bios_date"},   {"boardname", "board_name"},
        {"manufacturer", "sys_vendor"},     {"productname", "product_name"},
        {"serialnumber", "product_serial"}, {"uuid", "product_uuid"},
    };
    value_set_bool(probe->grains, "efi", probe_exists(probe, "/sys/firmware/efi"));
    if (!probe_exists(probe, "/sys/class/dmi/id"))
        return;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *path = arena_printf(probe->arena, "/sys/class/dmi/id/%s", fields[i][1]);
        value_set_str(probe->grains, fields[i][0], probe_read(probe, path));
    }
}

static bool has_cpu_flag(const struct probe *probe, const char *flag) {
    const struct value *flags = value_get(probe->grains, "cpu_flags");
    for (size_t i = 0; i < flags->list.len; i++)
        if (value_is_text(flags->list.items[i], flag))
            return true;
    return false;
}

static const char *find_hypervisor(const struct probe *probe) {
    static const char *const marks[][2] = {
        {"VMware", "VMware"},
        {"VirtualBox", "VirtualBox"},
        {"Parallels", "Parallels"},
        {"QEMU", "kvm"},
        {"KVM", "kvm"},
        {"HVM domU", "xen"},
        {"oVirt", "kvm"},
        {"Google Compute Engine", "gce"},
        {"BHYVE", "bhyve"},
        {"OpenStack", "kvm"},
        {"Virtual Machine", "VirtualPC"},
    };
    const char *maker =
        arena_printf(probe->arena, "%s %s", value_get_text(probe->grains, "manufacturer", ""),
                     value_get_text(probe->grains, "productname", ""));
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(maker, marks[i][0]))
            return marks[i][1];
    if (str_is(probe_read(probe, "/sys/hypervisor/type"), "xen"))
        return "xen";
    if (strstr(maker, "Amazon EC2") && !strstr(maker, ".metal"))
        return "Nitro";
    if (!has_cpu_flag(probe, "hypervisor"))
        return "physical";
    const char *clocks = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    return strstr(probe_read(probe, clocks).data, "kvm-clock") ? "kvm" : "virtual";
}

static const char *find_container(const struct probe *probe) {
    if (probe_exists(probe, "/.dockerenv"))
        return "Docker";
    if (probe_exists(probe, "/run/.containerenv"))
        return "Podman";
    struct str manager = probe_read(probe, "/run/systemd/container");
    if (str_starts_with(manager, STR("lxc")))
        return "LXC";
    return manager.len ? manager.data : NULL;
}

void probe_hardware(const struct probe *probe) {
    add_processors(probe);
    add_memory(probe);
    add_disks(probe);
    add_firmware(probe);
    const char *container = find_container(probe);
    value_set_text(probe->grains, "virtual", container ? "container" : find_hypervisor(probe));
    if (container)
        value_set_text(probe->grains, "virtual_subtype", container);
}
