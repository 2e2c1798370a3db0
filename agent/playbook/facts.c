/* setup: facts, from the probes that find grains. No program is run but those in facts.d. */
#include "agent/fs/tree.h"
#include "agent/grains/probe.h"
#include "agent/playbook/facts_network.h"
#include "agent/playbook/support.h"
#include "agent/system/environment.h"
#include "agent/system/ini.h"
#include "agent/system/mounts.h"
#include "agent/system/service.h"
#include "base/clock.h"
#include "base/glob.h"
#include "base/json.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

struct setup_args {
    struct arg_texts filter;
    const char *fact_path;
};

static const struct arg_spec setup_spec[] = {
    ARG(struct setup_args, filter, ARG_TEXTS, "Globs for the facts to return."),
    ARG(struct setup_args, fact_path, ARG_TEXT, "The folder of local facts.",
        .fallback = "/etc/ansible/facts.d"),
    ARG_IGNORE("gather_subset"),
    ARG_IGNORE("gather_timeout"),
    {0},
};

/* clang-format off */
static const char *const from_grains[][2] = {
    {"architecture", "cpuarch"},            {"bios_date", "biosreleasedate"},
    {"bios_vendor", "biosvendor"},          {"bios_version", "biosversion"},
    {"distribution", "os"},                 {"distribution_release", "oscodename"},
    {"distribution_version", "osrelease"},  {"dns", "dns"},
    {"domain", "domain"},                   {"fqdn", "fqdn"},
    {"kernel", "kernelrelease"},            {"kernel_version", "kernelversion"},
    {"machine", "cpuarch"},                 {"machine_id", "machine_id"},
    {"memtotal_mb", "mem_total"},           {"os_family", "os_family"},
    {"processor_nproc", "num_cpus"},        {"processor_vcpus", "num_cpus"},
    {"product_name", "productname"},        {"product_serial", "serialnumber"},
    {"product_uuid", "uuid"},               {"swaptotal_mb", "swap_total"},
    {"system", "kernel"},                   {"system_vendor", "manufacturer"},
    {"userspace_architecture", "cpuarch"},
};

/* Where Ansible has another name for a system, a family or a hypervisor. */
static const char *const spellings[][2] = {
    {"Arch", "Archlinux"},  {"Mint", "Linux Mint"},       {"OEL", "OracleLinux"}, {"Pop", "Pop!_OS"},
    {"Raspbian", "Debian"}, {"Docker", "docker"},         {"Podman", "podman"},   {"LXC", "lxc"},
    {"Nitro", "kvm"},       {"VirtualBox", "virtualbox"}, {"gce", "kvm"},         {"physical", "NA"},
};

static const char *const date_formats[][2] = {
    {"year", "%Y"},   {"month", "%m"},  {"weekday", "%A"}, {"weekday_number", "%w"},
    {"day", "%d"},    {"hour", "%H"},   {"minute", "%M"},  {"weeknumber", "%W"},
    {"second", "%S"}, {"epoch", "%s"},  {"date", "%F"},    {"epoch_int", "%s"},
    {"time", "%T"},   {"tz", "%Z"},     {"tz_offset", "%z"},
    {"iso8601_basic_short", "%Y%m%dT%H%M%S"},
};
/* clang-format on */

static const char *respell(const char *name) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (task_is(name, spellings[i][0]))
            return spellings[i][1];
    return name;
}

static const char *grain(const struct probe *probe, const char *name) {
    return value_get_text(probe->grains, name, "");
}

static void add_distribution(const struct probe *probe, struct value *facts) {
    const char *version = grain(probe, "osrelease"), *family = grain(probe, "os_family");
    value_set_text(facts, "distribution", respell(grain(probe, "os")));
    value_set_text(facts, "os_family", respell(family));
    value_set_str(facts, "distribution_major_version", str_bytes(version, strcspn(version, ".")));
    struct str point = probe_read(probe, "/etc/debian_version");
    const char *dot = strchr(point.data, '.');
    if (dot && task_is(grain(probe, "os"), "Debian")) {
        value_set_str(facts, "distribution_version", point);
        value_set_text(facts, "distribution_minor_version", dot + 1);
    }
    const char *rpm = probe_exists(probe, "/usr/bin/dnf") ? "dnf" : "yum";
    value_set_text(facts, "pkg_mgr",
                   task_is(family, "Debian")   ? "apt"
                   : task_is(family, "RedHat") ? rpm
                                               : "unknown");
    value_set_text(facts, "service_mgr",
                   service_backend() == &service_systemd ? "systemd" : "sysvinit");
    struct value *lsb = value_map(probe->arena);
    value_set(lsb, "id", value_get(facts, "distribution"));
    value_set(lsb, "major_release", value_get(facts, "distribution_major_version"));
    value_set_text(lsb, "release", version);
    value_set_text(lsb, "codename", grain(probe, "oscodename"));
    value_set_text(lsb, "description",
                   probe_field(probe, probe_read(probe, "/etc/os-release"), "PRETTY_NAME", '='));
    value_set(facts, "lsb", lsb);
}

static void add_hardware(const struct probe *probe, struct value *facts) {
    struct str cpu = probe_read_start(probe, "/proc/cpuinfo");
    int64_t cores = strtoll(probe_field(probe, cpu, "cpu cores", ':'), NULL, 10) ?: 1;
    int64_t threads = strtoll(probe_field(probe, cpu, "siblings", ':'), NULL, 10) ?: cores;
    value_set_int(facts, "processor_cores", cores);
    value_set_int(facts, "processor_threads_per_core", threads / cores ?: 1);
    value_set_int(facts, "processor_count",
                  value_get_int(probe->grains, "num_cpus", 1) / threads ?: 1);
    struct str memory = probe_read_start(probe, "/proc/meminfo");
    value_set_int(facts, "memfree_mb",
                  strtoll(probe_field(probe, memory, "MemFree", ':'), NULL, 10) >> 10);
    value_set_int(facts, "swapfree_mb",
                  strtoll(probe_field(probe, memory, "SwapFree", ':'), NULL, 10) >> 10);
    value_set_int(facts, "uptime_seconds", clock_monotonic_ms() / 1000);
    value_set(facts, "userspace_bits", value_printf(probe->arena, "%zu", 8 * sizeof(void *)));
    const char *type =
        respell(value_get_text(probe->grains, "virtual_subtype", grain(probe, "virtual")));
    value_set_text(facts, "virtualization_type", type);
    value_set_text(facts, "virtualization_role", task_is(type, "NA") ? "NA" : "guest");
}

static void add_security(const struct task_context *task, const struct probe *probe,
                         struct value *facts) {
    const struct value *selinux = value_get(probe->grains, "selinux");
    bool enabled = value_truthy(value_get(selinux, "enabled"));
    const char *mode =
        value_is_text(value_get(selinux, "enforced"), "Enforcing") ? "enforcing" : "permissive";
    value_set(facts, "selinux",
              task_keywords(task, "status", enabled ? "enabled" : "disabled", "mode",
                            enabled ? mode : NULL, NULL));
    enabled = probe_exists(probe, "/sys/kernel/security/apparmor");
    value_set(facts, "apparmor",
              task_keywords(task, "status", enabled ? "enabled" : "disabled", NULL));
    value_set_bool(facts, "fips", str_is(probe_read(probe, "/proc/sys/crypto/fips_enabled"), "1"));
}

static void add_process(struct value *facts) {
    struct arena *arena = facts->map.arena;
    struct utsname names;
    uname(&names); /* An earlier task may have changed what the grains say. */
    value_set_text(facts, "nodename", names.nodename);
    value_set_str(facts, "hostname", str_bytes(names.nodename, strcspn(names.nodename, ".")));
    const struct passwd *user = getpwuid(geteuid());
    value_set_text(facts, "user_id", user ? user->pw_name : "");
    value_set_text(facts, "user_dir", user ? user->pw_dir : "");
    value_set_text(facts, "user_shell", user ? user->pw_shell : "");
    value_set_text(facts, "user_gecos", user ? user->pw_gecos : "");
    value_set_int(facts, "user_uid", geteuid());
    value_set_int(facts, "user_gid", getegid());
    value_set_int(facts, "effective_user_id", geteuid());
    value_set_int(facts, "effective_group_id", getegid());
    value_set_int(facts, "real_user_id", getuid());
    value_set_int(facts, "real_group_id", getgid());
    value_set(facts, "env", environment_read(arena));
}

static void add_date(struct value *facts) {
    struct arena *arena = facts->map.arena;
    struct value *date = value_map(arena);
    int64_t now_us = clock_wall_us();
    time_t now = now_us / 1000000;
    int fraction = (int)(now_us % 1000000);
    struct tm parts;
    char text[64];
    localtime_r(&now, &parts);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    for (size_t i = 0; i < COUNT_OF(date_formats); i++)
        value_set_str(date, date_formats[i][0],
                      str_bytes(text, strftime(text, sizeof text, date_formats[i][1], &parts)));
#pragma GCC diagnostic pop
    const char *basic = value_get_text(date, "iso8601_basic_short", "");
    value_set(date, "iso8601_basic", value_printf(arena, "%s%06d", basic, fraction));
    strftime(text, sizeof text, "%FT%T", gmtime_r(&now, &parts));
    value_set(date, "iso8601", value_printf(arena, "%sZ", text));
    value_set(date, "iso8601_micro", value_printf(arena, "%s.%06dZ", text, fraction));
    value_set(facts, "date_time", date);
}

static void add_python(const struct task_context *task, struct value *facts) {
    const struct value *parts = value_get(task->ctx->grains, "pythonversion");
    const char *program = value_get_text(task->ctx->grains, "pythonexecutable", NULL);
    if (!program || !value_is(parts, VALUE_LIST) || parts->list.len < 3)
        return;
    struct arena *arena = task->ctx->arena;
    struct value *python = task_keywords(task, "executable", program, NULL);
    struct value *version = value_map(arena), **items = parts->list.items;
    value_set(version, "major", items[0]);
    value_set(version, "minor", items[1]);
    value_set(version, "micro", items[2]);
    value_set(python, "version", version);
    value_set(facts, "python", python);
    value_set(facts, "python_version",
              value_printf(arena, "%s.%s.%s", args_as_str(arena, items[0]).data,
                           args_as_str(arena, items[1]).data, args_as_str(arena, items[2]).data));
}

/* Only local disks are asked for their size, as a dead file server would never answer. */
static void add_mounts(const struct task_context *task, struct value *facts) {
    struct arena *arena = task->ctx->arena;
    struct error unreadable;
    struct value *all = mounts_active(arena, &unreadable), *mounts = value_list(arena);
    for (size_t i = 0; all && i < all->map.len; i++) {
        const struct value *entry = all->map.entries[i].value;
        const char *path = all->map.entries[i].key->str.data;
        const char *device = value_get_text(entry, "device", "");
        if (*device != '/' && !strstr(device, ":/"))
            continue;
        struct value *mount = task_keywords(task, "mount", path, "device", device, "fstype",
                                            value_get_text(entry, "fstype", ""), "options",
                                            texts_join(arena, value_get(entry, "opts"), ","), NULL);
        struct statvfs usage;
        if (str_starts_with(str_of(device), STR("/dev/")) && statvfs(path, &usage) == 0) {
            value_set_int(mount, "size_total", (int64_t)(usage.f_frsize * usage.f_blocks));
            value_set_int(mount, "size_available", (int64_t)(usage.f_frsize * usage.f_bavail));
            value_set_int(mount, "inode_total", (int64_t)usage.f_files);
            value_set_int(mount, "inode_available", (int64_t)usage.f_favail);
        }
        value_append(mounts, mount);
    }
    value_set(facts, "mounts", mounts);
}

/* JSON that a file holds or prints, or an INI file. One that is neither gives the reason. */
static struct value *local_fact(const struct task_context *task, const struct probe *probe,
                                const char *path) {
    struct error err;
    bool runs = access(path, X_OK) == 0;
    const char *text = runs ? program_output(program_new(task->ctx, path, NULL), &err)
                            : probe_read(probe, path).data;
    struct value *fact = text ? json_parse(probe->arena, str_of(text), &err) : NULL;
    const struct ini *ini = fact || runs ? NULL : ini_load(probe->arena, path, "=", &err);
    return fact ?: ini ? ini_contents(ini) : value_text(probe->arena, err.text);
}

static void add_local(const struct task_context *task, const struct probe *probe,
                      const char *folder, struct value *facts) {
    struct value *local = value_map(probe->arena), *names = probe_list(probe, folder);
    for (size_t i = 0; i < names->list.len; i++) {
        struct str name = names->list.items[i]->str;
        if (str_ends_with(name, STR(".fact")))
            value_put(local,
                      value_str(probe->arena, str_slice(name, 0, name.len - strlen(".fact"))),
                      local_fact(task, probe, tree_join(probe->arena, folder, name.data)));
    }
    value_set(facts, "local", local);
}

static struct value *select_facts(const struct value *facts, const struct value *globs) {
    struct arena *arena = facts->map.arena;
    struct value *chosen = value_map(arena);
    for (size_t i = 0; i < facts->map.len; i++) {
        const char *bare = facts->map.entries[i].key->str.data;
        const char *name = arena_printf(arena, "ansible_%s", bare);
        bool wanted = !globs->list.len;
        for (size_t j = 0; j < globs->list.len; j++)
            wanted |=
                glob_matches(texts_at(globs, j), name) || glob_matches(texts_at(globs, j), bare);
        if (wanted)
            value_set(chosen, name, facts->map.entries[i].value);
    }
    return chosen;
}

static struct value *run_setup(const struct task_context *task, const void *raw,
                               UNUSED struct error *err) {
    const struct setup_args *args = raw;
    struct arena *arena = task->ctx->arena;
    struct probe probe = {arena, "", value_copy(arena, task->ctx->grains)};
    struct value *facts = value_map(arena), *result = task_result(task);
    for (size_t i = 0; i < COUNT_OF(from_grains); i++)
        value_set(facts, from_grains[i][0],
                  value_get(probe.grains, from_grains[i][1]) ?: value_text(arena, "NA"));
    add_distribution(&probe, facts);
    add_hardware(&probe, facts);
    add_security(task, &probe, facts);
    add_process(facts);
    add_date(facts);
    add_python(task, facts);
    add_mounts(task, facts);
    facts_add_network(&probe, facts);
    add_local(task, &probe, task_path(task, args->fact_path), facts);
    value_set(result, "ansible_facts", select_facts(facts, texts_of_args(arena, args->filter)));
    return result;
}

const struct task_module facts_tasks[] = {
    {"setup", run_setup, .args = setup_spec},
    {0},
};
