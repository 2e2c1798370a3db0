/* The list of execution modules, and the index by name that is built from it on first use. */
#include "agent/function.h"

#include <pthread.h>
#include <stdlib.h>

/* A line for each NAME_functions[] in this folder. A module may be spread over several. */
/* clang-format off */
#define EACH_TABLE(X) \
    X(accounts) \
    X(aliases) \
    X(alternatives) \
    X(apache) \
    X(archive) \
    X(cmd) \
    X(cmd_script) \
    X(config) \
    X(cp) \
    X(cp_list) \
    X(cp_receive) \
    X(cron) \
    X(debconf) \
    X(disk) \
    X(dns_serial) \
    X(environ) \
    X(event) \
    X(file_change) \
    X(file_find) \
    X(file_path) \
    X(file_status) \
    X(file_text) \
    X(firewalld) \
    X(git) \
    X(grains) \
    X(grains_edit) \
    X(hashutil) \
    X(hosts) \
    X(http) \
    X(ini) \
    X(iptables) \
    X(key) \
    X(kmod) \
    X(kubernetes) \
    X(langpkg) \
    X(locale) \
    X(log) \
    X(match) \
    X(merge) \
    X(mine) \
    X(mount) \
    X(mysql) \
    X(network) \
    X(network_probe) \
    X(network_tables) \
    X(node) \
    X(pillar) \
    X(pkg) \
    X(pkg_repo) \
    X(playbook) \
    X(postgres) \
    X(postgres_edit) \
    X(power) \
    X(ps) \
    X(ps_memory) \
    X(puppet) \
    X(random) \
    X(saltutil) \
    X(saltutil_master) \
    X(saltutil_sync) \
    X(schedule) \
    X(sdb) \
    X(selinux) \
    X(service) \
    X(slsutil) \
    X(ssh) \
    X(ssh_known_hosts) \
    X(state) \
    X(status) \
    X(sys) \
    X(sysctl) \
    X(test) \
    X(timezone) \
    X(x509) \
    /* The end. */
/* clang-format on */

#define DECLARE(name) extern const struct function_def name##_functions[];
#define MENTION(name) name##_functions,
EACH_TABLE(DECLARE)
static const struct function_def *const tables[] = {EACH_TABLE(MENTION)};

static pthread_once_t indexed = PTHREAD_ONCE_INIT;
static const struct function_def **sorted;
static size_t sorted_len;

static int compare_defs(const void *a, const void *b) {
    const struct function_def *const *left = a, *const *right = b;
    return strcmp((*left)->name, (*right)->name);
}

static void build_index(void) {
    size_t cap = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct function_def *def = tables[i]; def->name; def++) {
            sorted = xgrow(sorted, sorted_len, &cap, sizeof *sorted);
            sorted[sorted_len++] = def;
        }
    }
    qsort(sorted, sorted_len, sizeof *sorted, compare_defs);
}

const struct function_def *const *function_list(size_t *count) {
    pthread_once(&indexed, build_index);
    *count = sorted_len;
    return sorted;
}

static int compare_name(const void *name, const void *def) {
    return str_compare(*(const struct str *)name,
                       str_of((*(const struct function_def *const *)def)->name));
}

const struct function_def *function_find(struct str name) {
    size_t count;
    const struct function_def *const *all = function_list(&count);
    const struct function_def *const *found = bsearch(&name, all, count, sizeof *all, compare_name);
    return found ? *found : NULL;
}
