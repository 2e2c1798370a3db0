#include "agent/states/file/accumulated.h"

#include "agent/fs/tree.h"
#include "agent/job_data.h"

struct accumulators {
    struct value *texts;   /* By file, then by accumulator: a list. */
    struct value *seen;    /* Likewise: that list's members as the keys of a map. */
    struct value *readers; /* Likewise: the ids of the states that wait for it, as keys. */
};

static struct accumulators *accumulators_of(struct state *state) {
    static const char key;
    struct accumulators *all = job_data(state->ctx, &key, sizeof *all);
    if (!all->texts)
        *all = (struct accumulators){value_map(state->arena), value_map(state->arena),
                                     value_map(state->arena)};
    return all;
}

struct value *accumulated_for(struct state *state, const char *path, bool own_only) {
    const struct accumulators *all = accumulators_of(state);
    struct value *texts = value_get(all->texts, path);
    if (!texts || !own_only)
        return texts;
    struct value *own = value_map(state->arena);
    for (size_t i = 0; i < texts->map.len; i++) {
        struct value_entry entry = texts->map.entries[i];
        if (value_get(value_find(value_get(all->readers, path), entry.key), state->id))
            value_put(own, entry.key, entry.value);
    }
    return own->map.len ? own : texts;
}

struct accumulated_args {
    const char *filename;
    struct value *text;
};

static const struct arg_spec accumulated_spec[] = {
    ARG(struct accumulated_args, filename, ARG_TEXT, "The file that the text is for.",
        .required = true),
    ARG(struct accumulated_args, text, ARG_LIST, "What to add, or a list.", .required = true),
    {0},
};

static struct value *member(struct value *map, const char *key,
                            struct value *(*make)(struct arena *)) {
    if (!value_get(map, key))
        value_set(map, key, make(map->map.arena));
    return value_get(map, key);
}

/* It changes only the job's memory, and must do so in a dry run too. */
static int accumulate(struct state *state, const void *raw, struct error *err) {
    const struct accumulated_args *args = raw;
    if (!state->dependents->list.len)
        return error_set(err, "no state waits for the accumulator '%s': give it a require_in",
                         state->name);
    const struct accumulators *all = accumulators_of(state);
    const char *path = tree_expand_home(state->arena, args->filename);
    struct value *texts = member(member(all->texts, path, value_map), state->name, value_list);
    struct value *seen = member(member(all->seen, path, value_map), state->name, value_map);
    struct value *readers = member(member(all->readers, path, value_map), state->name, value_map);
    for (size_t i = 0; i < state->dependents->list.len; i++)
        value_put(readers, state->dependents->list.items[i], state->dependents->list.items[i]);
    for (size_t i = 0; i < args->text->list.len; i++) {
        struct value *text = args->text->list.items[i];
        struct value *key = value_str(state->arena, args_as_str(state->arena, text));
        if (!value_find(seen, key))
            value_append(texts, text);
        value_put(seen, key, text);
    }
    return state_good(state, "The accumulator %s for %s holds the text", state->name, path);
}

const struct state_def file_accumulated_states[] = {
    {"file.accumulated", accumulate, .args = accumulated_spec,
     .doc = "Gather text for a later file.blockreplace, or for a template's `accumulator`."},
    {0},
};
