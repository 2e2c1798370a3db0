#include "render/sls.h"

#include "base/glob.h"
#include "base/repr.h"

static char *respell(struct arena *arena, struct str name, char from, char to) {
    char *copy = arena_printf(arena, "%.*s", STR_ARG(name));
    for (char *at = copy; (at = strchr(at, from)); at++)
        *at = to;
    return copy;
}

int sls_render(struct arena *arena, struct renderer *renderer, struct sls_file *file,
               const struct value *variables, struct error *err) {
    const char *stem = respell(arena, str_of(file->name), '.', '/');
    struct render_input input = {.env = file->env, .sls = file->name, .variables = variables};
    int found = 0;
    for (int form = 0; form < 2 && !found; form++) {
        input.path = file->path = arena_printf(arena, "%s%s.sls", stem, form ? "/init" : "");
        file->is_init = form;
        found = renderer_data(renderer, &input, &file->data, err);
    }
    if (found <= 0 || value_is(file->data, VALUE_MAP))
        return found;
    if (value_truthy(file->data))
        return error_set(err, "%s holds %s, where a map is needed", file->path,
                         value_type_name(file->data));
    file->data = value_map(arena);
    return 1;
}

/* The name that `path` has as an SLS, or NULL. */
static const char *name_of(struct arena *arena, struct str path) {
    struct str suffix = str_ends_with(path, STR("/init.sls")) ? STR("/init.sls") : STR(".sls");
    if (!str_ends_with(path, suffix))
        return NULL;
    path.len -= suffix.len;
    return memchr(path.data, '.', path.len) ? NULL : respell(arena, path, '/', '.');
}

struct value *sls_list(struct arena *arena, const struct files *files, const char *env,
                       const char *pattern, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const char *dotted = respell(scratch, str_of(pattern), '/', '.');
    const char *last_dot = memrchr(dotted, '.', strcspn(dotted, "*?["));
    struct str folder = str_bytes(dotted, last_dot ? (size_t)(last_dot - dotted) : 0);
    struct files_list list = {0};
    if (files_list(files, scratch, env, str_of(respell(scratch, folder, '.', '/')), &list, err) < 0)
        return NULL;
    struct value *found = value_map(scratch), *names = value_list(arena);
    for (size_t i = 0; i < list.len; i++) {
        const char *name =
            list.items[i].is_folder ? NULL : name_of(scratch, str_of(list.items[i].path));
        if (name && glob_matches(dotted, name))
            value_set_bool(found, name, true);
    }
    value_sort_keys(found);
    for (size_t i = 0; i < found->map.len; i++)
        value_append(names, value_copy(arena, found->map.entries[i].key));
    return names;
}

struct value *sls_expand(struct arena *arena, const struct files *files, const char *env,
                         const char *pattern, struct error *err) {
    struct value *names =
        glob_has_wildcard(pattern) ? sls_list(arena, files, env, pattern, err) : value_list(arena);
    if (names && !names->list.len)
        value_append(names, value_text(arena, pattern));
    return names;
}

const char *sls_resolve(struct arena *arena, const struct sls_file *file, const char *name,
                        struct error *err) {
    size_t dots = strspn(name, ".");
    if (!dots)
        return name;
    const char *own = respell(arena, str_of(file->name), '/', '.');
    size_t len = strlen(own);
    for (size_t up = file->is_init; up < dots; up++) {
        if (!len) {
            error_format(err, 0, "the relative name '%s' leads above the top of the tree", name);
            return NULL;
        }
        const char *dot = memrchr(own, '.', len);
        len = dot ? (size_t)(dot - own) : 0;
    }
    return arena_printf(arena, "%.*s%s%s", (int)len, own, len && name[dots] ? "." : "",
                        name + dots);
}

void sls_complain(struct value *problems, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(problems->list.arena, format, args);
    va_end(args);
    value_append(problems, value_text(problems->list.arena, text));
}

const char *sls_scalar_text(struct arena *arena, const struct value *value) {
    if (value_is(value, VALUE_STR))
        return value->str.data;
    if (!value_is(value, VALUE_INT) && !value_is(value, VALUE_FLOAT) &&
        !value_is(value, VALUE_BOOL))
        return NULL;
    CLEANUP(buf_free) struct buf text = {0};
    repr_add(&text, value);
    return arena_str(arena, buf_str(&text)).data;
}
