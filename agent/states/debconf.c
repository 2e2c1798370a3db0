/* debconf: the answers that Debian's packages get to their questions. */
#include "agent/system/debconf.h"

#include "agent/ensure.h"
#include "agent/states/templated.h"
#include "base/utf8.h"

struct debconf_args {
    struct value *data, *source;
    struct templated how;
};

static const struct arg_spec set_spec[] = {
    ARG(struct debconf_args, data, ARG_MAP, "A map from each question to its `type` and `value`.",
        .required = true),
    {0},
};

static const struct arg_spec file_spec[] = {
    ARG(struct debconf_args, source, ARG_ANY, "A file for debconf-set-selections.",
        .required = true),
    ARG_INCLUDE(struct debconf_args, how, templated_spec),
    {0},
};

static int inspect_lines(struct state *state, struct str lines, struct error *err) {
    struct work *work = ensure_begin(state);
    if (debconf_ensure(work, lines, err) < 0)
        return -1;
    work_preview(work, state->expected);
    for (size_t i = 0; i < state->expected->map.len; i++) {
        struct value **answer = &state->expected->map.entries[i].value;
        *answer = value_printf(state->arena, "New value: %s", (*answer)->str.data);
    }
    return ensure_verdict(state, "The debconf database");
}

static const char *line_of(struct state *state, const struct value_entry *entry,
                           struct error *err) {
    const char *question = args_as_str(state->arena, entry->key).data;
    const char *type = value_get_text(entry->value, "type", NULL);
    const struct value *value = value_get(entry->value, "value");
    if (!type || !value) {
        error_format(err, 0, "%s needs a type and a value", question);
        return NULL;
    }
    const char *answer = value->type == VALUE_NULL ? "" : args_as_str(state->arena, value).data;
    if (strcmp(type, "boolean") == 0)
        answer = args_as_bool(value) ? "true" : "false";
    return debconf_line(state->arena, state->name, question, type, answer, err);
}

static int set_inspect(struct state *state, const void *raw, struct error *err) {
    const struct value *data = ((const struct debconf_args *)raw)->data;
    CLEANUP(buf_free) struct buf lines = {0};
    for (size_t i = 0; i < data->map.len; i++) {
        const char *line = line_of(state, &data->map.entries[i], err);
        if (!line)
            return -1;
        buf_add_text(&lines, line);
    }
    return inspect_lines(state, arena_str(state->arena, buf_str(&lines)), err);
}

static int file_inspect(struct state *state, const void *raw, struct error *err) {
    const struct debconf_args *args = raw;
    struct str lines;
    if (templated_read(state->ctx, args->source, &args->how, &lines, err) < 0)
        return -1;
    return inspect_lines(state, utf8_without_bom(lines), err);
}

const struct state_def debconf_states[] = {
    {"debconf.set", set_inspect, ensure_apply, set_spec,
     .doc = "Keep the answers to a package's questions. This needs debconf-utils."},
    {"debconf.set_file", file_inspect, ensure_apply, file_spec,
     .doc = "Keep the answers that a file gives. This needs debconf-utils."},
    {0},
};
