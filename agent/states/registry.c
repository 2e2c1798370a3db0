/* Every table of states. */
#include "agent/nearest.h"
#include "agent/state.h"

#include <errno.h>
#include <stdlib.h>

/* One a line, in alphabetical order. */
/* clang-format off */
#define EACH_TABLE(X) \
    X(acme_states) \
    X(alias_states) \
    X(alternatives_states) \
    X(apache_states) \
    X(archive_states) \
    X(blockdev_states) \
    X(cmd_states) \
    X(cron_states) \
    X(debconf_states) \
    X(environ_states) \
    X(event_states) \
    X(file_accumulated_states) \
    X(file_copy_states) \
    X(file_decode_states) \
    X(file_directory_states) \
    X(file_editing_states) \
    X(file_hardlink_states) \
    X(file_managed_states) \
    X(file_patch_states) \
    X(file_presence_states) \
    X(file_recurse_states) \
    X(file_serialize_states) \
    X(file_symlink_states) \
    X(firewalld_states) \
    X(git_latest_states) \
    X(git_states) \
    X(grains_states) \
    X(group_states) \
    X(host_states) \
    X(ini_states) \
    X(iptables_states) \
    X(kmod_states) \
    X(kubernetes_states) \
    X(langpkg_states) \
    X(locale_states) \
    X(module_states) \
    X(mount_states) \
    X(mysql_grant_states) \
    X(mysql_states) \
    X(pkg_states) \
    X(pkgrepo_states) \
    X(postgres_object_states) \
    X(postgres_privilege_states) \
    X(postgres_role_states) \
    X(rabbitmq_states) \
    X(rsync_states) \
    X(salt_job_states) \
    X(salt_master_states) \
    X(saltutil_states) \
    X(schedule_states) \
    X(selinux_fcontext_states) \
    X(selinux_states) \
    X(service_states) \
    X(ssh_auth_states) \
    X(ssh_known_hosts_states) \
    X(sysctl_states) \
    X(test_states) \
    X(timezone_states) \
    X(user_states) \
    X(x509_states) \
    /* The end. */
/* clang-format on */

#define DECLARE(table) extern const struct state_def table[];
#define MENTION(table) table,
EACH_TABLE(DECLARE)
static const struct state_def *const tables[] = {EACH_TABLE(MENTION)};

static void explain_unknown(struct str name, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct nearest nearest = {.given = name};
    for (const struct state_def **def = state_list(scratch); *def; def++)
        nearest_offer(&nearest, (*def)->name);
    error_format(err, ENOENT, "The state '%.*s' was not found.%s", STR_ARG(name),
                 nearest_hint(&nearest, scratch));
}

const struct state_def *state_find(struct str name, struct error *err) {
    for (size_t i = 0; name.len && i < COUNT_OF(tables); i++)
        for (const struct state_def *def = tables[i]; def->name; def++)
            if (def->name[0] == name.data[0] && str_is(name, def->name))
                return def;
    explain_unknown(name, err);
    return NULL;
}

static int compare_names(const void *a, const void *b) {
    const struct state_def *const *left = a, *const *right = b;
    return strcmp((*left)->name, (*right)->name);
}

const struct state_def **state_list(struct arena *arena) {
    size_t count = 0, at = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct state_def *def = tables[i]; def->name; def++)
            count++;
    const struct state_def **defs = arena_array(arena, count + 1, sizeof *defs);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct state_def *def = tables[i]; def->name; def++)
            defs[at++] = def;
    qsort(defs, count, sizeof *defs, compare_names);
    return defs;
}
