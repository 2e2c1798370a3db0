/* Keywords, templated and brought to their types. */
#include "ops/playbook/runner.h"

#include "render/playbook/words.h"

#include <math.h>
#include <stdlib.h>

#define MAX_NUMBER 1e9

int keyword_value(struct vars *vars, const char *name, struct value **value, struct error *err) {
    const struct value *raw = task_keyword(vars->task, name);
    struct value *made = raw ? vars_expand(vars, raw, err) : NULL;
    if (made && !value_is_text(made, VARS_OMIT))
        *value = made;
    return raw && !made ? error_wrap(err, "%s", name) : 0;
}

int keyword_flag(struct vars *vars, const char *name, bool *flag, struct error *err) {
    struct value *value = NULL;
    if (keyword_value(vars, name, &value, err) < 0)
        return -1;
    if (value && words_boolean(value) < 0)
        return error_set(err, "%s must be true or false, not '%s'", name,
                         words_as_text(vars->arena, value));
    *flag = value ? words_boolean(value) : *flag;
    return 0;
}

int number_of(const struct value *value, const char *name, double *number, struct error *err) {
    char *end = NULL;
    double real = value->type == VALUE_INT     ? (double)value->integer
                  : value->type == VALUE_FLOAT ? value->real
                  : value->type == VALUE_STR   ? strtod(value->str.data, &end)
                                               : NAN;
    if (!(fabs(real) <= MAX_NUMBER) || (end && (end == value->str.data || end[*end == '%'])))
        return error_set(err, "%s must be a number", name);
    *number = real;
    return 0;
}

int keyword_number(struct vars *vars, const char *name, double *number, struct error *err) {
    struct value *value = NULL;
    if (keyword_value(vars, name, &value, err) < 0)
        return -1;
    return value ? number_of(value, name, number, err) : 0;
}

static int conditions_from(struct vars *vars, const struct task *node, struct error *err) {
    int holds = node->parent ? conditions_from(vars, node->parent, err) : 1;
    const struct value *conditions = value_get(node->keywords, "when"), *unmet;
    if (holds <= 0 || !conditions)
        return holds;
    holds = vars_test(vars, conditions, &unmet, err);
    return holds < 0 ? error_wrap(err, "when") : holds;
}

int keyword_conditions(struct vars *vars, struct error *err) {
    return conditions_from(vars, vars->task, err);
}
