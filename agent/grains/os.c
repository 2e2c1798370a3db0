/* The distribution and its init system, under the names that Salt's formulas look for. */
#include "agent/grains/probe.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

struct distribution {
    const char *id; /* In os-release. */
    const char *os, *family;
    const char *full_name; /* NULL for os-release's NAME. */
};

/* clang-format off */
static const struct distribution distributions[] = {
    {"debian",              "Debian",           "Debian", NULL},
    {"ubuntu",              "Ubuntu",           "Debian", NULL},
    {"raspbian",            "Raspbian",         "Debian", NULL},
    {"linuxmint",           "Mint",             "Debian", NULL},
    {"pop",                 "Pop",              "Debian", NULL},
    {"kali",                "Kali",             "Debian", NULL},
    {"devuan",              "Devuan",           "Debian", NULL},
    {"rhel",                "RedHat",           "RedHat", NULL},
    {"fedora",              "Fedora",           "RedHat", NULL},
    {"rocky",               "Rocky",            "RedHat", NULL},
    {"almalinux",           "AlmaLinux",        "RedHat", NULL},
    {"amzn",                "Amazon",           "RedHat", NULL},
    {"ol",                  "OEL",              "RedHat", NULL},
    {"scientific",          "ScientificLinux",  "RedHat", NULL},
    {"cloudlinux",          "CloudLinux",       "RedHat", NULL},
    {"alinux",              "Alinux",           "RedHat", NULL},
    {"photon",              "VMware Photon OS", "RedHat", NULL},
    {"sles",                "SUSE",             "Suse",   NULL},
    {"sles_sap",            "SUSE",             "Suse",   NULL},
    {"sled",                "SUSE",             "Suse",   NULL},
    {"opensuse-leap",       "SUSE",             "Suse",   "Leap"},
    {"opensuse-tumbleweed", "SUSE",             "Suse",   NULL},
    {"suse",                "SUSE",             "Suse",   NULL},
    {"arch",                "Arch",             "Arch",   NULL},
    {"archarm",             "Arch ARM",         "Arch",   NULL},
    {"manjaro",             "Manjaro",          "Arch",   NULL},
    {"gentoo",              "Gentoo",           "Gentoo", NULL},
    {"void",                "Void",             "Void",   NULL},
};
/* clang-format on */

static const struct distribution *find_distribution(const char *id) {
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        if (strcmp(distributions[i].id, id) == 0)
            return &distributions[i];
    return NULL;
}

/* "CentOS Linux" is CentOS, and "Alpine Linux" is Alpine. */
static const char *short_name(const struct probe *probe, const char *name) {
    const char *end = strstr(name, " GNU/Linux");
    end = end ? end : strstr(name, " Linux");
    return end ? arena_str(probe->arena, str_bytes(name, (size_t)(end - name))).data : name;
}

static struct distribution identify(const struct probe *probe, struct str release) {
    const struct distribution *known = find_distribution(probe_field(probe, release, "ID", '='));
    const char *name = probe_field(probe, release, "NAME", '=');
    name = *name ? name : "Linux";
    if (known)
        return (struct distribution){known->id, known->os, known->family,
                                     known->full_name ? known->full_name : name};
    struct distribution other = {"", short_name(probe, name), short_name(probe, name), name};
    const struct value *kin =
        probe_words(probe, str_of(probe_field(probe, release, "ID_LIKE", '=')));
    for (size_t i = 0; i < kin->list.len && !known; i++)
        if ((known = find_distribution(kin->list.items[i]->str.data)))
            other.family = known->family;
    return other;
}

static const char *find_codename(const struct probe *probe, struct str release) {
    const char *codename = probe_field(probe, release, "VERSION_CODENAME", '=');
    if (*codename)
        return codename;
    const char *bracket = strchr(probe_field(probe, release, "VERSION", '='), '(');
    if (!bracket)
        return probe_field(probe, release, "PRETTY_NAME", '=');
    return arena_str(probe->arena, str_bytes(bracket + 1, strcspn(bracket + 1, ")"))).data;
}

static const char *find_version(const struct probe *probe, struct str release, const char *os) {
    /* Of classic CentOS, os-release has only the major version. */
    const char *long_form =
        strcmp(os, "CentOS") ? "" : probe_read(probe, "/etc/centos-release").data;
    long_form += strcspn(long_form, "0123456789");
    if (*long_form)
        return arena_str(probe->arena, str_bytes(long_form, strcspn(long_form, " "))).data;
    return probe_field(probe, release, "VERSION_ID", '=');
}

static void add_version(const struct probe *probe, const struct distribution *distribution,
                        const char *version) {
    struct value *parts = value_list(probe->arena);
    for (struct str rest = str_of(version), part; str_next_field(&rest, '.', &part);) {
        int64_t number;
        value_append(parts, str_to_int(part, &number) ? value_int(probe->arena, number)
                                                      : value_str(probe->arena, part));
    }
    value_set_text(probe->grains, "osrelease", version);
    value_set(probe->grains, "osrelease_info", parts);
    if (parts->list.len && parts->list.items[0]->type == VALUE_INT)
        value_set(probe->grains, "osmajorrelease", parts->list.items[0]);

    const char *os = distribution->os;
    bool by_short_name = strcmp(os, "Debian") == 0 || strcmp(os, "Raspbian") == 0;
    bool whole_version = strcmp(os, "Ubuntu") == 0 || strcmp(os, "Pop") == 0;
    value_set(probe->grains, "osfinger",
              value_printf(probe->arena, "%s-%.*s", by_short_name ? os : distribution->full_name,
                           (int)strcspn(version, whole_version ? "" : "."), version));
}

/* The package manager's name for the architecture. */
static const char *package_architecture(const char *family, const char *machine) {
    static const char *const debian[][2] = {{"x86_64", "amd64"}, {"aarch64", "arm64"},
                                            {"i686", "i386"},    {"armv7l", "armhf"},
                                            {"armv6l", "armhf"}, {"ppc64le", "ppc64el"}};
    for (size_t i = 0; strcmp(family, "Debian") == 0 && i < COUNT_OF(debian); i++)
        if (strcmp(machine, debian[i][0]) == 0)
            return debian[i][1];
    return machine;
}

static void add_lsb(const struct probe *probe, const char *grain, struct str lsb, const char *key,
                    const char *otherwise) {
    const char *text = probe_field(probe, lsb, key, '=');
    value_set_text(probe->grains, grain, *text ? text : otherwise);
}

static void add_distribution(const struct probe *probe, const char *machine) {
    struct str release = probe_read(probe, "/etc/os-release");
    if (!release.len)
        release = probe_read(probe, "/usr/lib/os-release");
    struct distribution distribution = identify(probe, release);
    const char *codename = find_codename(probe, release);
    const char *version = find_version(probe, release, distribution.os);
    value_set_text(probe->grains, "os", distribution.os);
    value_set_text(probe->grains, "os_family", distribution.family);
    value_set_text(probe->grains, "osfullname", distribution.full_name);
    value_set_text(probe->grains, "oscodename", codename);
    value_set_text(probe->grains, "osarch", package_architecture(distribution.family, machine));
    add_version(probe, &distribution, version);

    struct str lsb = probe_read(probe, "/etc/lsb-release");
    add_lsb(probe, "lsb_distrib_id", lsb, "DISTRIB_ID", distribution.full_name);
    add_lsb(probe, "lsb_distrib_release", lsb, "DISTRIB_RELEASE", version);
    add_lsb(probe, "lsb_distrib_codename", lsb, "DISTRIB_CODENAME", codename);
    add_lsb(probe, "lsb_distrib_description", lsb, "DISTRIB_DESCRIPTION",
            probe_field(probe, release, "PRETTY_NAME", '='));
}

static const char *find_init(const struct probe *probe) {
    static const char *const supervisors[] = {"runit", "supervisord", "dumb-init", "tini"};
    if (probe_exists(probe, "/run/systemd/system"))
        return "systemd";
    struct str first = probe_read(probe, "/proc/1/comm");
    for (size_t i = 0; i < COUNT_OF(supervisors); i++)
        if (str_is(first, supervisors[i]))
            return supervisors[i];
    return str_is(first, "init") && probe_exists(probe, "/etc/inittab") ? "sysvinit" : "unknown";
}

/* systemd's private library carries the version in its name. */
static void add_systemd(const struct probe *probe, const char *machine) {
    const char *folders[] = {arena_printf(probe->arena, "/usr/lib/%s-linux-gnu/systemd", machine),
                             "/usr/lib64/systemd", "/lib/systemd"};
    struct str prefix = STR("libsystemd-shared-");
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const struct value *names = probe_list(probe, folders[i]);
        for (size_t j = names->list.len; j-- > 0;) {
            if (!str_starts_with(names->list.items[j]->str, prefix))
                continue;
            const char *version = names->list.items[j]->str.data + prefix.len;
            struct value *systemd = value_map(probe->arena);
            value_set_str(systemd, "version", str_bytes(version, strspn(version, "0123456789")));
            value_set(probe->grains, "systemd", systemd);
            return;
        }
    }
}

static void add_selinux(const struct probe *probe) {
    struct str enforce = probe_read(probe, "/sys/fs/selinux/enforce");
    if (!enforce.len && !probe_exists(probe, "/usr/sbin/selinuxenabled"))
        return;
    struct value *selinux = value_map(probe->arena);
    const char *mode = str_is(enforce, "1") ? "Enforcing" : "Permissive";
    value_set_bool(selinux, "enabled", enforce.len > 0);
    value_set_text(selinux, "enforced", enforce.len ? mode : "Disabled");
    value_set(probe->grains, "selinux", selinux);
}

static void add_kernel_parameters(const struct probe *probe) {
    struct value *words = probe_words(probe, probe_read(probe, "/proc/cmdline"));
    for (size_t i = 0; i < words->list.len; i++) {
        struct str rest = words->list.items[i]->str, name;
        str_next_field(&rest, '=', &name);
        struct value *pair = words->list.items[i] = value_list(probe->arena);
        value_append(pair, value_str(probe->arena, name));
        value_append(pair, rest.len ? value_str(probe->arena, rest) : value_null(probe->arena));
    }
    value_set(probe->grains, "kernelparams", words);
}

/* Formulas choose packages by this, so it describes the system's Python, or else just says 3. */
static void add_python(const struct probe *probe) {
    char target[PATH_MAX] = "";
    if (readlink(probe_path(probe, "/usr/bin/python3"), target, sizeof target - 1) > 0)
        value_set_text(probe->grains, "pythonexecutable", "/usr/bin/python3");
    const char *name = strstr(target, "python3.");
    struct value *version = value_list(probe->arena);
    value_append(version, value_int(probe->arena, 3));
    value_append(version,
                 value_int(probe->arena, name ? strtol(strchr(name, '.') + 1, NULL, 10) : 0));
    value_append(version, value_int(probe->arena, 0));
    value_set(probe->grains, "pythonversion", version);
}

void probe_os(const struct probe *probe, const char *machine) {
    add_distribution(probe, machine);
    value_set_text(probe->grains, "init", find_init(probe));
    add_systemd(probe, machine);
    add_selinux(probe);
    add_kernel_parameters(probe);
    add_python(probe);
    struct str machine_id = probe_read(probe, "/etc/machine-id");
    if (!machine_id.len)
        machine_id = probe_read(probe, "/var/lib/dbus/machine-id");
    if (machine_id.len)
        value_set_str(probe->grains, "machine_id", machine_id);
}
