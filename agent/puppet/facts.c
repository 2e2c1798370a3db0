#include "agent/puppet/facts.h"

#include "agent/fs/tree.h"
#include "agent/system/program.h"
#include "agent/system/texts.h"
#include "base/file.h"
#include "base/merge.h"
#include "base/utf8.h"
#include "conf/yaml.h"

#include <ctype.h>
#include <pwd.h>
#include <unistd.h>

enum {
    FILE_MAX_BYTES = 1 << 20
};

/* A fact, its older flat name if it has one, and the grain that it is. */
static const struct {
    const char *path, *legacy, *grain;
} sources[] = {
    {"kernel", NULL, "kernel"},
    {"kernelrelease", NULL, "kernelrelease"},
    {"path", NULL, "path"},
    {"virtual", NULL, "virtual"},
    {"timezone", NULL, "locale_info:timezone"},
    {"os.name", "operatingsystem", "os"},
    {"os.family", "osfamily", "os_family"},
    {"os.architecture", "architecture", "osarch"},
    {"os.hardware", "hardwaremodel", "cpuarch"},

    {"os.distro.id", "lsbdistid", "os"},
    {"os.distro.codename", "lsbdistcodename", "oscodename"},
    {"os.distro.description", "lsbdistdescription", "lsb_distrib_description"},

    {"networking.hostname", "hostname", "host"},
    {"networking.fqdn", "fqdn", "fqdn"},
    {"networking.domain", "domain", "domain"},
    {"processors.count", "processorcount", "num_cpus"},
    {"identity.user", "id", "username"},
    {"identity.group", "gid", "groupname"},
    {"identity.uid", NULL, "uid"},
    {"identity.gid", NULL, "gid"},
};

static void set_fact(struct value *facts, const char *path, const char *legacy,
                     struct value *value) {
    struct arena *arena = facts->map.arena;
    struct value *map = facts;
    if (!value || value->type == VALUE_NULL || value_is_text(value, ""))
        return;
    if (legacy)
        value_set(facts, legacy, value);
    for (struct str rest = str_of(path), name; str_next_field(&rest, '.', &name);
         map = value_find_str(map, name))
        if (!rest.len || !value_find_str(map, name))
            value_put(map, value_str(arena, name), rest.len ? value_map(arena) : value);
}

/* Ubuntu's major release is such as 22.04. */
static void add_release(struct value *facts, const struct value *grains) {
    struct arena *arena = facts->map.arena;
    CLEANUP(buf_free) struct buf point_release = {0};
    struct error ignored;
    struct str rest = str_of(value_get_text(grains, "osrelease", "")), minor = STR("");
    if (value_is_text(value_get(grains, "os"), "Debian") &&
        file_read("/etc/debian_version", FILE_MAX_BYTES, &point_release, &ignored) == 0 &&
        str_starts_with(buf_str(&point_release), rest))
        rest = str_trim(buf_str(&point_release));
    struct str major = rest;
    set_fact(facts, "os.release.full", "operatingsystemrelease", value_str(arena, rest));
    set_fact(facts, "os.distro.release.full", "lsbdistrelease", value_str(arena, rest));
    if (!value_is_text(value_get(grains, "os"), "Ubuntu") && str_next_field(&rest, '.', &major))
        str_next_field(&rest, '.', &minor);
    set_fact(facts, "os.release.major", "operatingsystemmajrelease", value_str(arena, major));
    set_fact(facts, "os.distro.release.major", "lsbmajdistrelease", value_str(arena, major));
    set_fact(facts, "os.release.minor", NULL, value_str(arena, minor));
}

/* The primary interface is the first with an address that is not the loopback. */
static void add_interfaces(struct value *facts, const struct value *grains) {
    struct arena *arena = facts->map.arena;
    const struct value *all = value_get(grains, "ip4_interfaces");
    struct value *interfaces = value_map(arena);
    for (size_t i = 0; value_is(all, VALUE_MAP) && i < all->map.len; i++) {
        struct value *name = all->map.entries[i].key, *own = value_map(arena);
        struct value *address = value_traverse(all->map.entries[i].value, STR("0"), STR(":"));
        set_fact(own, "ip", NULL, address);
        set_fact(own, "mac", NULL, value_find(value_get(grains, "hwaddr_interfaces"), name));
        value_put(interfaces, name, own);
        if (!address || value_is_text(name, "lo") || value_get(facts, "ipaddress"))
            continue;
        set_fact(facts, "networking.primary", NULL, name);
        set_fact(facts, "networking.ip", "ipaddress", address);
        set_fact(facts, "networking.mac", "macaddress", value_get(own, "mac"));
    }
    set_fact(facts, "networking.interfaces", NULL, interfaces);
}

static void add_kernel(struct value *facts) {
    const char *release = value_get_text(facts, "kernelrelease", "");
    size_t major = strcspn(release, ".");
    major += release[major] ? 1 + strspn(release + major + 1, "0123456789") : 0;
    value_set_str(facts, "kernelversion", str_bytes(release, strspn(release, "0123456789.")));
    value_set_str(facts, "kernelmajversion", str_bytes(release, major));
}

/* Those that the module `stdlib` computes in Ruby. */
static void add_standard(struct value *facts, const struct value *grains) {
    const struct passwd *root = getpwuid(0);
    bool is_debian = value_is_text(value_get(grains, "os_family"), "Debian");
    value_set_text(facts, "root_home", root ? root->pw_dir : "/root");
    value_set_text(facts, "package_provider", is_debian ? "apt" : "dnf");
    value_set_text(facts, "service_provider",
                   value_is_text(value_get(grains, "init"), "systemd") ? "systemd"
                   : is_debian                                         ? "debian"
                                                                       : "init");
    value_set_bool(facts, "is_pe", false);
}

static void add_derived(struct value *facts, const struct value *grains) {
    struct arena *arena = facts->map.arena;
    int64_t mib = value_get_int(grains, "mem_total", 0);
    const struct value *selinux = value_get(value_get(grains, "selinux"), "enabled");
    set_fact(facts, "memory.system.total_bytes", NULL,
             value_int(arena, mib < INT32_MAX && mib > 0 ? mib << 20 : 0));
    value_set_int(facts, "memorysize_mb", mib);
    set_fact(facts, "os.selinux.enabled", "selinux", value_bool(arena, value_truthy(selinux)));
    value_set_bool(facts, "is_virtual", !value_is_text(value_get(grains, "virtual"), "physical"));
    set_fact(facts, "identity.privileged", NULL, value_bool(arena, geteuid() == 0));
    add_kernel(facts);
    add_standard(facts, grains);
    value_set_text(facts, "puppetversion", "7.0.0"); /* Modules choose what to use by it. */
    add_release(facts, grains);
    add_interfaces(facts, grains);
}

static void add_assignment(struct value *facts, struct str line) {
    struct arena *arena = facts->map.arena;
    struct str name;
    if (str_find(line, STR("=")) <= 0 || line.data[0] == '#' || !str_next_field(&line, '=', &name))
        return;
    char *lower = arena_printf(arena, "%.*s", STR_ARG(str_trim(name)));
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    value_set_str(facts, lower, line);
}

static int add_file(struct function_context *ctx, struct value *facts, const char *path,
                    struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    struct str name = str_of(path), text, line;
    bool is_data = str_ends_with(name, STR(".yaml")) || str_ends_with(name, STR(".json"));
    if (is_data || str_ends_with(name, STR(".txt"))) {
        if (file_read(path, FILE_MAX_BYTES, &bytes, err) < 0)
            return -1;
    } else if (!tree_is_folder(path) && access(path, X_OK) == 0) {
        const char *output = program_output(program_new(ctx, path, NULL), err);
        if (!output)
            return -1;
        buf_add_text(&bytes, output);
    }
    for (text = utf8_without_bom(buf_str(&bytes)); !is_data && str_next_field(&text, '\n', &line);)
        add_assignment(facts, str_trim(line));
    const struct value *documents =
        is_data ? yaml_load_standard(ctx->arena, text, path, err) : NULL;
    if (documents && documents->list.len && documents->list.items[0]->type == VALUE_MAP)
        merge_shallow(facts, documents->list.items[0]);
    return is_data && !documents ? -1 : 0;
}

struct value *puppet_facts(struct function_context *ctx, struct error *err) {
    struct value *facts = value_map(ctx->arena), *grains = value_copy(ctx->arena, ctx->grains);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        set_fact(facts, sources[i].path, sources[i].legacy,
                 value_traverse(grains, str_of(sources[i].grain), STR(":")));
    add_derived(facts, grains);
    const struct value *folders = texts_split(
        ctx->arena, str_of(value_get_text(ctx->conf->settings, "puppet_facts_path", "")), ':');
    for (size_t i = 0; i < folders->list.len; i++) {
        const char *folder = texts_at(folders, i);
        const struct value *names =
            tree_is_folder(folder) ? tree_names(ctx->arena, folder, err) : value_list(ctx->arena);
        for (size_t j = 0; names && j < names->list.len; j++)
            if (add_file(ctx, facts, tree_join(ctx->arena, folder, texts_at(names, j)), err) < 0)
                return NULL;
        if (!names)
            return NULL;
    }
    for (char **variable = environ; *variable; variable++)
        if (str_starts_with(str_of(*variable), STR("FACTER_")))
            add_assignment(facts, str_of(*variable + strlen("FACTER_")));
    return facts;
}
