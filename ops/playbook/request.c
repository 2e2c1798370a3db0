/* What a step sends to its host. */
#include "ops/playbook/step.h"

#include "base/merge.h"
#include "render/playbook/words.h"

struct vars step_target_vars(struct step *step) {
    const struct vars *own = &step->vars;
    if (!step->delegate)
        return *own;
    return (struct vars){own->project, own->arena,  step->delegate,
                         own->task,    own->locals, .foreign_locals = own->foreign_locals};
}

int step_setting(struct vars *vars, const char *variables, const char *keyword, const char **text,
                 struct error *err) {
    struct value *value = NULL;
    for (struct str rest = str_of(variables), name; !value && str_next_field(&rest, ' ', &name);)
        if (vars_get(vars, name, &value, err) < 0)
            return error_wrap(err, "%.*s", STR_ARG(name));
    if (!value && keyword && keyword_value(vars, keyword, &value, err) < 0)
        return -1;
    if (value && value->type != VALUE_NULL)
        *text = words_as_text(vars->arena, value);
    return 0;
}

static int add_environment(struct vars *vars, const struct task *node, struct value *environment,
                           struct error *err) {
    if (node->parent && add_environment(vars, node->parent, environment, err) < 0)
        return -1;
    const struct value *raw = value_get(node->keywords, "environment");
    const struct value *value = raw ? vars_expand(vars, raw, err) : NULL;
    /* A play's environment may well depend on the facts that are now being gathered. */
    if (raw && !value)
        return vars->project->saw_undefined && strcmp(vars->task->action, "gather_facts") == 0
                   ? 0
                   : error_wrap(err, "environment");
    const struct value *maps = value_as_list(vars->arena, value_truthy(value) ? value : NULL);
    for (size_t i = 0; i < maps->list.len; i++) {
        if (maps->list.items[i]->type != VALUE_MAP)
            return error_set(err, "environment must be a mapping");
        merge_shallow(environment, maps->list.items[i]);
    }
    return 0;
}

static int add_become(struct step *step, struct value *request, struct error *err) {
    const struct playbook_settings *settings = &step->run->project->settings;
    struct vars vars = step_target_vars(step);
    const char *wanted = settings->become ? "yes" : "no", *user = settings->become_user;
    const char *password = settings->become_password, *method = settings->become_method;
    if (step_setting(&vars, "ansible_become", "become", &wanted, err) < 0)
        return -1;
    int becomes = words_boolean(value_text(step->arena, wanted));
    if (becomes <= 0)
        return becomes < 0 ? error_set(err, "become must be true or false, not '%s'", wanted) : 0;
    if (step_setting(&vars, "ansible_become_user", "become_user", &user, err) < 0 ||
        step_setting(&vars, "ansible_become_method", "become_method", &method, err) < 0 ||
        step_setting(&vars, "ansible_become_password ansible_become_pass ansible_sudo_pass", NULL,
                     &password, err) < 0)
        return -1;
    if (!words_include(PLAY_BECOME_METHODS, str_of(method)))
        return error_set(err, "the become_method '%s' is not supported", method);
    value_set_text(request, "become_user", user);
    if (password)
        value_set_text(request, "become_password", password);
    return 0;
}

static int add_limits(struct step *step, struct value *request, struct error *err) {
    static const char *const names[] = {"timeout", "async", "poll"};
    double numbers[] = {(double)step->run->project->settings.task_timeout, 0, 1};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (keyword_number(&step->vars, names[i], &numbers[i], err) < 0)
            return -1;
        value_set_int(request, names[i], (int64_t)numbers[i]);
    }
    return 0;
}

struct value *step_ask(struct step *step, const char *module, struct value *args,
                       struct error *err) {
    struct value *request = value_map(step->arena), *environment = value_map(step->arena);
    value_set_text(request, "module", module);
    value_set(request, "args", args);
    value_set_bool(request, "check", step->check);
    value_set_bool(request, "diff", step->diff);
    value_set(request, "environment", environment);
    if (add_environment(&step->vars, step->task, environment, err) < 0 ||
        add_become(step, request, err) < 0 || add_limits(step, request, err) < 0)
        return NULL;
    return step->request = request;
}
