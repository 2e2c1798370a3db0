/* grains: changing them for good, in the `grains` file.
 *
 * Jobs run side by side, so an edit locks the file and starts from what it holds then, not from the
 * grains that its job was given. */
#include "agent/function.h"
#include "agent/grains.h"

#include <sodium.h>

struct edit_args {
    struct value *key, *val, *grains;
    struct str delimiter, chars;
    int64_t length;
    bool destructive, force, convert;
};

struct edit {
    struct function_context *ctx;
    const struct edit_args *args;
    struct value *stored;  /* The file. */
    struct value *current; /* Ours to change. */
    struct str key, delimiter;
};

typedef struct value *edit_body(struct edit *edit, struct error *err);

static struct value *with_lock(struct function_context *ctx, const struct edit_args *args,
                               edit_body *body, struct error *err) {
    CLEANUP(closep) int lock = grains_file_lock(ctx->conf, err);
    struct edit edit = {ctx, args, .delimiter = args->delimiter.len ? args->delimiter : STR(":")};
    if (args->key)
        edit.key = args_as_str(ctx->arena, args->key);
    if (lock < 0 || !(edit.stored = grains_file_load(ctx->arena, ctx->conf, err)) ||
        !(edit.current = grains_collect(ctx->arena, ctx->conf, err)))
        return NULL;
    return body(&edit, err);
}

/* Stores whole top-level grains, and returns `changes`. */
static struct value *store(struct edit *edit, struct value *changes, bool destructive,
                           struct error *err) {
    struct function_context *ctx = edit->ctx;
    struct value *grains = value_copy(ctx->arena, ctx->grains);
    for (size_t i = 0; i < changes->map.len; i++) {
        struct value *key = changes->map.entries[i].key, *value = changes->map.entries[i].value;
        if (destructive && value->type == VALUE_NULL) {
            value_remove(edit->stored, key);
            value_remove(grains, key);
        } else {
            value_put(edit->stored, key, value);
            value_put(grains, key, value_copy(ctx->arena, value));
        }
        if (value_find(ctx->conf->grains, key))
            log_warning("The grain '%s' is also in the `grains` setting, which wins over the file",
                        args_as_str(ctx->arena, key).data);
    }
    if (grains_file_store(ctx->conf, edit->stored, err) < 0)
        return NULL;
    ctx->grains = grains;
    ctx->grains_changed = true;
    return changes;
}

static struct value *map_of(struct arena *arena, struct str key, struct value *value) {
    struct value *map = value_map(arena);
    value_put(map, value_str(arena, key), value);
    return map;
}

/* Sets a key among a list's members: in the maps that have it, in place of a bare word that equals
 * it, or else in a new map at the end. */
static void put_in_list(struct arena *arena, struct value *list, struct str key,
                        struct value *value) {
    bool placed = false;
    for (size_t i = 0; i < list->list.len; i++) {
        struct value **item = &list->list.items[i];
        if (value_find_str(*item, key))
            value_put(*item, value_str(arena, key), value);
        else if ((*item)->type == VALUE_STR && str_equal((*item)->str, key))
            *item = map_of(arena, key, value);
        else
            continue;
        placed = true;
    }
    int64_t index;
    if (!placed && str_to_int(key, &index) && (uint64_t)index < list->list.len)
        list->list.items[index] = value;
    else if (!placed)
        value_append(list, map_of(arena, key, value));
}

/* Splits the last part off `*path`. False if it has only one. */
static bool take_last(struct str *path, struct str delimiter, struct str *last) {
    for (size_t end = path->len; end >= delimiter.len; end--) {
        if (str_ends_with(str_slice(*path, 0, end), delimiter)) {
            *last = str_slice(*path, end, path->len);
            path->len = end - delimiter.len;
            return true;
        }
    }
    return false;
}

/* Returns {top-level key: its new value} for `value` set at the edit's path. */
static struct value *nest(struct edit *edit, struct value *value, bool destructive,
                          struct error *err) {
    struct arena *arena = edit->ctx->arena;
    struct str path = edit->key, last;
    for (int depth = 0; take_last(&path, edit->delimiter, &last); depth++) {
        struct value *parent = value_traverse(edit->current, path, edit->delimiter);
        parent = parent ? parent : value_map(arena);
        if (depth >= VALUE_MAX_DEPTH / 2) {
            error_set(err, "the key has more than %d parts", VALUE_MAX_DEPTH / 2);
            return NULL;
        }
        if (parent->type == VALUE_MAP && destructive && value->type == VALUE_NULL) {
            value_remove(parent, value_str(arena, last));
        } else if (parent->type == VALUE_MAP) {
            value_put(parent, value_str(arena, last), value);
        } else if (parent->type == VALUE_LIST) {
            put_in_list(arena, parent, last, value);
        } else if (edit->args->force || str_equal(args_as_str(arena, parent), last)) {
            parent = map_of(arena, last, value);
        } else {
            error_set(err, "'%.*s' is %s, with no room for '%.*s'; force=True replaces it",
                      STR_ARG(path), value_type_name(parent), STR_ARG(last));
            return NULL;
        }
        value = parent;
    }
    return map_of(arena, path, value);
}

static struct value *store_at_path(struct edit *edit, struct value *value, struct error *err) {
    struct value *changes = nest(edit, value, false, err);
    return changes ? store(edit, changes, false, err) : NULL;
}

static struct value *existing(const struct edit *edit) {
    return value_traverse(edit->current, edit->key, edit->delimiter);
}

static struct value *report(struct arena *arena, bool result, const char *comment,
                            struct value *changes) {
    struct value *map = value_map(arena);
    value_set_text(map, "comment", comment);
    value_set(map, "changes", changes ? changes : value_map(arena));
    value_set_bool(map, "result", result);
    return map;
}

static bool is_container(const struct value *value) {
    return value_is(value, VALUE_LIST) || value_is(value, VALUE_MAP);
}

static struct value *set_path(struct edit *edit, struct error *err) {
    const struct edit_args *a = edit->args;
    struct arena *arena = edit->ctx->arena;
    struct value *have = existing(edit), *val = a->val ? a->val : value_null(arena);
    bool deleting = a->destructive && val->type == VALUE_NULL;
    if (have && !deleting && value_equal(have, val))
        return report(arena, true, "The grain already has this value", NULL);
    if (have && have->type != VALUE_NULL && !a->force && (is_container(have) || is_container(val)))
        return report(arena, false,
                      arena_printf(arena, "'%s' is %s; force=True replaces it", edit->key.data,
                                   value_type_name(have)),
                      NULL);
    struct value *changes = nest(edit, val, a->destructive, err);
    if (!changes)
        return report(arena, false, err->text, NULL);
    return store(edit, changes, a->destructive, err) ? report(arena, true, "", changes) : NULL;
}

static struct value *set_top_level(struct edit *edit, struct error *err) {
    const struct edit_args *a = edit->args;
    struct value *changes = a->grains ? a->grains : value_map(edit->ctx->arena);
    if (!a->grains)
        value_put(changes, a->key, a->val);
    return store(edit, changes, a->destructive, err);
}

static struct value *refuse(struct edit *edit, const char *problem) {
    edit->ctx->retcode = 1;
    return value_printf(edit->ctx->arena, "The grain '%s' %s", edit->key.data, problem);
}

static size_t index_of(const struct value *list, const struct value *item) {
    size_t i = 0;
    while (i < list->list.len && !value_equal(list->list.items[i], item))
        i++;
    return i;
}

static struct value *append(struct edit *edit, struct error *err) {
    struct value *have = existing(edit), *val = edit->args->val;
    struct value *list = value_is(have, VALUE_LIST) ? have : value_list(edit->ctx->arena);
    if (have && have != list && !edit->args->convert)
        return refuse(edit, "is not a list; convert=True makes it one");
    if (have && have != list && have->type != VALUE_NULL)
        value_append(list, have);
    if (index_of(list, val) < list->list.len)
        return refuse(edit, "already has this value in its list");
    for (size_t i = 0; val->type == VALUE_LIST && i < val->list.len; i++)
        value_append(list, val->list.items[i]);
    if (val->type != VALUE_LIST)
        value_append(list, val);
    return store_at_path(edit, list, err);
}

static struct value *remove_member(struct edit *edit, struct error *err) {
    struct value *list = existing(edit);
    if (!value_is(list, VALUE_LIST))
        return refuse(edit, "is not a list");
    size_t at = index_of(list, edit->args->val);
    if (at == list->list.len)
        return refuse(edit, "does not have this value in its list");
    struct value **items = list->list.items;
    memmove(items + at, items + at + 1, (--list->list.len - at) * sizeof *items);
    return store_at_path(edit, list, err);
}

static struct value *get_or_set_hash(struct edit *edit, struct error *err) {
    enum {
        MAX_LENGTH = 4096
    };
    const struct edit_args *a = edit->args;
    struct value *have = existing(edit);
    if (have && have->type != VALUE_NULL)
        return have;
    if (a->length < 1 || a->length > MAX_LENGTH || !a->chars.len) {
        error_set(err, "length must be from 1 to %d, and chars cannot be empty", MAX_LENGTH);
        return NULL;
    }
    char *text = arena_alloc(edit->ctx->arena, (size_t)a->length + 1);
    for (int64_t i = 0; i < a->length; i++)
        text[i] = a->chars.data[randombytes_uniform((uint32_t)a->chars.len)];
    struct value *value = value_text(edit->ctx->arena, text);
    return store_at_path(edit, value, err) ? value : NULL;
}

static struct value *grains_set(struct function_context *ctx, const void *args, struct error *err) {
    return with_lock(ctx, args, set_path, err);
}

static struct value *grains_delkey(struct function_context *ctx, const void *args,
                                   struct error *err) {
    struct edit_args destructive = *(const struct edit_args *)args;
    destructive.destructive = true;
    return with_lock(ctx, &destructive, set_path, err);
}

static struct value *grains_setvals(struct function_context *ctx, const void *args,
                                    struct error *err) {
    return with_lock(ctx, args, set_top_level, err);
}

static struct value *grains_append(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return with_lock(ctx, args, append, err);
}

static struct value *grains_remove(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return with_lock(ctx, args, remove_member, err);
}

static struct value *grains_get_or_set_hash(struct function_context *ctx, const void *args,
                                            struct error *err) {
    return with_lock(ctx, args, get_or_set_hash, err);
}

#define KEY_ROW ARG(struct edit_args, key, ARG_ANY, "The grain.", .required = true)
#define VAL_ROW ARG(struct edit_args, val, ARG_ANY, "The value.", .required = true)
#define FORCE_ROW ARG(struct edit_args, force, ARG_BOOL, "Allow replacing, or with, a list or map.")
#define DESTRUCTIVE_ROW                                                                            \
    ARG(struct edit_args, destructive, ARG_BOOL, "Remove the key, rather than set it to None.")
#define DELIMITER_ROW                                                                              \
    ARG(struct edit_args, delimiter, ARG_STR, "What separates the parts of a path.",               \
        .fallback = ":")

static const struct arg_spec set_spec[] = {
    KEY_ROW,       ARG(struct edit_args, val, ARG_ANY, "The value.", .fallback = ""),
    FORCE_ROW,     DESTRUCTIVE_ROW,
    DELIMITER_ROW, {0},
};
static const struct arg_spec setval_spec[] = {
    KEY_ROW, VAL_ROW, DESTRUCTIVE_ROW, ARG_IGNORE("refresh_pillar"), {0},
};
static const struct arg_spec setvals_spec[] = {
    ARG(struct edit_args, grains, ARG_MAP, "Values by name.", .required = true),
    DESTRUCTIVE_ROW,
    ARG_IGNORE("refresh_pillar"),
    {0},
};
static const struct arg_spec append_spec[] = {
    KEY_ROW,
    VAL_ROW,
    ARG(struct edit_args, convert, ARG_BOOL, "Make the grain a list first."),
    DELIMITER_ROW,
    {0},
};
static const struct arg_spec remove_spec[] = {KEY_ROW, VAL_ROW, DELIMITER_ROW, {0}};
static const struct arg_spec delkey_spec[] = {KEY_ROW, FORCE_ROW, {0}};
static const struct arg_spec delval_spec[] = {KEY_ROW, DESTRUCTIVE_ROW, FORCE_ROW, {0}};
static const struct arg_spec hash_spec[] = {
    ARG_AS("name", struct edit_args, key, ARG_ANY, "The grain.", .required = true),
    ARG(struct edit_args, length, ARG_INT, "How many characters.", .fallback = "8"),
    ARG(struct edit_args, chars, ARG_STR, "The ASCII characters to draw from.",
        .fallback = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)"),
    {0},
};

const struct function_def grains_edit_functions[] = {
    {"grains.set", grains_set, set_spec,
     .doc = "Store a value at a path such as a:b, and return result, changes and comment."},
    {"grains.setval", grains_setvals, setval_spec, .doc = "Store one top-level grain."},
    {"grains.setvals", grains_setvals, setvals_spec, .doc = "Store several top-level grains."},
    {"grains.append", grains_append, append_spec,
     .doc = "Add a value, or the members of a list, to a list grain."},
    {"grains.remove", grains_remove, remove_spec, .doc = "Take a value out of a list grain."},
    {"grains.delkey", grains_delkey, delkey_spec, .doc = "Remove a stored grain."},
    {"grains.delval", grains_set, delval_spec, .doc = "Set a grain to None."},
    {"grains.get_or_set_hash", grains_get_or_set_hash, hash_spec,
     .doc = "Return a grain, first storing random text in it if it is unset."},
    {0},
};
