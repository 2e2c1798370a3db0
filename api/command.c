#include "api/command.h"

#include "conf/yaml.h"
#include "ops/job.h"

enum {
    WEEK_S = 7 * 24 * 3600
};

enum measure {
    SECONDS,
    COUNT,
    SHARE, /* A count, or a percentage, which goes to the field with "_percent" added. */
};

/* The numbers of a job, with their fields in `publish`. */
static const struct number_spec {
    const char *key, *field;
    enum measure measure;
    int least;
} numbers[] = {
    {"timeout", "timeout_ms", SECONDS, 0},
    {"batch", "batch", SHARE, 1},
    {"batch_wait", "batch_wait_ms", SECONDS, 0},
    {"canary", "canary", SHARE, 1},
    {"max_fail", "max_fail", SHARE, 0},
    {"per_relay", "per_relay", COUNT, 1},
    {"subset", "subset", COUNT, 1},
};

static const char *const common_keys[] = {"arg",   "client",   "eauth",    "full_return",
                                          "fun",   "kwarg",    "password", "timeout",
                                          "token", "username", NULL};
static const char *const job_keys[] = {"delimiter", "expr_form", "failhard", "gather_job_timeout",
                                       "tgt",       "tgt_type",  NULL};

static bool is_among(const struct value *key, const char *const *names) {
    while (*names && !value_is_text(key, *names))
        names++;
    return *names;
}

struct value *command_field(const struct value *command, const char *key) {
    struct value *value = value_get(command, key);
    return value_is(value, VALUE_NULL) ? NULL : value;
}

static const struct value *typed(struct arena *arena, const struct value *value) {
    return value_is(value, VALUE_STR) ? yaml_resolve(arena, value->str) : value;
}

bool command_flag(struct arena *arena, const struct value *command, const char *key) {
    return value_truthy(typed(arena, value_get(command, key)));
}

static int sort_arguments(struct arena *arena, struct value *arg, const struct value *kwarg,
                          struct arguments *arguments, struct error *err) {
    if (value_truthy(kwarg) && !value_is(kwarg, VALUE_MAP))
        return error_set(err, "kwarg must be a mapping, not %s", value_type_name(kwarg));
    struct value *list = arg;
    if (arg && arg->type != VALUE_LIST)
        value_append(list = value_list(arena), arg);
    *arguments = arguments_sort(arena, list, value_truthy(kwarg) ? kwarg : NULL);
    return 0;
}

int command_to_arguments(struct arena *arena, const struct value *command,
                         struct arguments *arguments, struct error *err) {
    /* Pepper sends a runner's positional arguments as `args`. */
    bool has_args = !command_field(command, "arg") && items_of(value_get(command, "args")).len;
    if (sort_arguments(arena, command_field(command, has_args ? "args" : "arg"),
                       value_get(command, "kwarg"), arguments, err) < 0)
        return -1;
    for (size_t i = 0; i < command->map.len; i++) {
        const struct value_entry *entry = &command->map.entries[i];
        if (!is_among(entry->key, common_keys) && !(has_args && value_is_text(entry->key, "args")))
            value_put(arguments->keywords, entry->key, entry->value);
    }
    return 0;
}

/* With a list of functions, `arg` has a list for each. */
static int set_several(struct session *session, struct value *request, struct items functions,
                       const struct value *command) {
    struct items given = items_of(value_get(command, "arg"));
    if ((command_field(command, "arg") && given.len != functions.len) || flag_of(command, "kwarg"))
        return error_set(session->err, "several functions need an item of arg each, and no kwarg");
    struct value *arg = value_list(session->arena), *kwarg = value_list(session->arena);
    for (size_t i = 0; i < functions.len; i++) {
        struct arguments arguments;
        if (sort_arguments(session->arena, given.len ? given.at[i] : NULL, NULL, &arguments,
                           session->err) < 0)
            return -1;
        value_append(arg, arguments.positional);
        value_append(kwarg, arguments.keywords);
    }
    value_set(request, "arg", arg);
    value_set(request, "kwarg", kwarg);
    return 0;
}

static int set_call(struct session *session, struct value *request, const struct value *command) {
    struct value *fun = value_get(command, "fun");
    struct arguments arguments;
    if (!items_of(fun).len && !value_is(fun, VALUE_STR))
        return error_set(session->err, "fun must name a function");
    value_set(request, "fun", fun);
    if (fun->type == VALUE_LIST)
        return set_several(session, request, items_of(fun), command);
    if (sort_arguments(session->arena, command_field(command, "arg"), value_get(command, "kwarg"),
                       &arguments, session->err) < 0)
        return -1;
    value_set(request, "arg", arguments.positional);
    value_set(request, "kwarg", arguments.keywords);
    return 0;
}

static int set_seconds(struct session *session, struct value *request,
                       const struct number_spec *spec, const struct value *given) {
    const struct value *value = typed(session->arena, given);
    double seconds = value->type == VALUE_INT ? (double)value->integer : -1;
    if (value->type == VALUE_FLOAT)
        seconds = value->real;
    if (!(seconds >= 0 && seconds <= WEEK_S))
        return error_set(session->err, "%s must be a number of seconds, up to 7 days", spec->key);
    if (seconds > 0)
        value_set_int(request, spec->field, (int64_t)(seconds * 1000));
    return 0;
}

/* The master holds it to its upper limit. */
static int set_count(struct session *session, struct value *request, const struct number_spec *spec,
                     const struct value *given) {
    struct str digits = given->type == VALUE_STR ? given->str : STR("");
    bool percent = spec->measure == SHARE && str_ends_with(digits, STR("%"));
    int64_t count = given->type == VALUE_INT ? given->integer : -1;
    digits.len -= percent;
    if ((digits.len && !str_to_int(digits, &count)) || count < spec->least)
        return error_set(session->err, "%s must be a count from %d up%s", spec->key, spec->least,
                         spec->measure == SHARE ? ", or a percentage such as 10%" : "");
    value_set_int(request,
                  arena_printf(session->arena, "%s%s", spec->field, percent ? "_percent" : ""),
                  count);
    return 0;
}

static int set_option(struct session *session, struct value *request,
                      const struct value_entry *entry) {
    for (const struct number_spec *spec = numbers; spec < numbers + COUNT_OF(numbers); spec++)
        if (value_is_text(entry->key, spec->key))
            return (spec->measure == SECONDS ? set_seconds : set_count)(session, request, spec,
                                                                        entry->value);
    if (value_truthy(entry->value) && value_is(entry->key, VALUE_STR) &&
        !is_among(entry->key, common_keys) && !is_among(entry->key, job_keys))
        session_warn(session, "%.100s is ignored; a function's keywords go in kwarg",
                     entry->key->str.data);
    return 0;
}

struct value *command_to_job(struct session *session, const struct value *command) {
    struct value *tgt = command_field(command, "tgt"),
                 *delimiter = command_field(command, "delimiter");
    const struct value *type =
        command_field(command, "tgt_type") ?: command_field(command, "expr_form");
    if (!tgt || (type && type->type != VALUE_STR)) {
        error_format(session->err, 0, "a job needs a tgt, and any tgt_type must be text");
        return NULL;
    }
    struct value *request = job_request(session, type ? type->str.data : "glob", tgt, "");
    if (delimiter)
        value_set(request, "delimiter", delimiter);
    if (command_flag(session->arena, command, "failhard"))
        value_set_bool(request, "failhard", true);
    for (size_t i = 0; i < command->map.len; i++)
        if (command->map.entries[i].value->type != VALUE_NULL &&
            set_option(session, request, &command->map.entries[i]) < 0)
            return NULL;
    return set_call(session, request, command) < 0 ? NULL : request;
}
