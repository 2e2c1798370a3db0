#include "ops/playbook/action.h"

#include "agent/playbook/task.h"

static const struct action *const tables[] = {controller_actions, transfer_actions};

const struct action *action_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct action *action = tables[i]; action->name; action++)
            if (!index--)
                return action;
    return NULL;
}

const struct action *action_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct action *action = tables[i]; action->name; action++)
            if (strcmp(action->name, name) == 0)
                return action;
    return NULL;
}

bool action_takes_words(const char *name) {
    const struct action *action = action_find(name);
    const struct task_module *module = action ? NULL : task_module_find(str_of(name));
    return action ? action->takes_words : module && module->free_form;
}

struct value *action_run(struct step *step, struct value *reply, struct error *err) {
    const struct action *action = step->action;
    if (!action)
        return reply ?: step_ask(step, step->task->action, step->args, err);
    const void *args = action->args
                           ? args_bind(step->arena, action->args, NULL, step->args, NULL, err)
                           : step->args;
    if (!args)
        error_prefix(err, "%s", action->name);
    return args ? action->run(step, args, reply, err) : NULL;
}
