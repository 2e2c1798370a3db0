/* The list of the modules that playbooks run on hosts. */
#include "agent/playbook/task.h"

/* A line for each NAME_tasks[] in this folder. */
/* clang-format off */
#define EACH_TABLE(X) \
    X(accounts) \
    X(command) \
    X(copy) \
    X(edit) \
    X(facts) \
    X(file) \
    X(firewall) \
    X(kubernetes) \
    X(mysql) \
    X(packages) \
    X(ping) \
    X(repositories) \
    X(services) \
    X(settings) \
    X(stat) \
    X(system) \
    X(unpack) \
    X(wait) \
    X(web) \
    /* The end. */
/* clang-format on */

#define DECLARE(name) extern const struct task_module name##_tasks[];
#define MENTION(name) name##_tasks,
EACH_TABLE(DECLARE)
static const struct task_module *const tables[] = {EACH_TABLE(MENTION)};

const struct task_module *task_module_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct task_module *module = tables[i]; module->name; module++)
            if (!index--)
                return module;
    return NULL;
}

const struct task_module *task_module_find(struct str name) {
    const char *dot = memrchr(name.data, '.', name.len);
    struct str collection = str_slice(name, 0, dot ? (size_t)(dot - name.data) : 0);
    struct str last = str_slice(name, dot ? collection.len + 1 : 0, name.len);
    /* Ansible forwards the names of modules that have moved out of its core. */
    bool any =
        !dot || str_is(collection, "ansible.builtin") || str_is(collection, "ansible.legacy");
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct task_module *module = tables[i]; module->name; module++)
            if (str_is(last, module->name) &&
                (any || (module->collection && str_is(collection, module->collection))))
                return module;
    return NULL;
}
