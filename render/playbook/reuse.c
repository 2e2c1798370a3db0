#include "render/playbook/reuse.h"

struct value *playbook_reuse(struct render *r, const struct builtin *table, const char *name,
                             struct value *self, ...) {
    struct value *items[BUILTIN_MAX_PARAMETERS];
    struct arguments args = {.items = items};
    va_list rest;
    va_start(rest, self);
    for (struct value *item; (item = va_arg(rest, struct value *));)
        items[args.len++] = item;
    va_end(rest);
    return jinja_invoke(r, jinja_find_builtin(table, str_of(name)), self, &args);
}

struct str playbook_split_term(struct render *r, struct value *term, struct value **options) {
    struct str rest = jinja_text(r, term), word, key;
    size_t start = r->out.len;
    *options = value_copy(r->arena, *options);
    while (str_next_field(&rest, ' ', &word)) {
        if (str_find(word, STR("=")) > 0 && str_next_field(&word, '=', &key))
            value_put(*options, jinja_string(r, key), jinja_string(r, word));
        else if (word.len)
            buf_printf(&r->out, "%s%.*s", r->out.len > start ? " " : "", STR_ARG(word));
    }
    return jinja_take(r, start)->str;
}

struct value *playbook_each(struct render *r, struct value *terms, struct value *options,
                            struct value *(*look_up)(struct render *r, struct value *term,
                                                     struct value *options)) {
    struct value *found = jinja_list(r, terms->list.len);
    for (size_t i = 0; i < terms->list.len; i++)
        value_append(found, look_up(r, terms->list.items[i], options));
    return found;
}
