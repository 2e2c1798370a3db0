#include "render/jinja/shield.h"

#include "base/table.h"
#include "render/jinja/interpreter.h"

#include <sodium.h>
#include <stdio.h>

/* A token is letters and digits, which YAML takes as text anywhere. */
enum {
    PREFIX_LEN = 17,
    INDEX_LEN = 8,
};

struct printed {
    struct value *value; /* NULL if only the text will do. */
    struct value *text;
};

/* What is known of one string that a template holds. */
struct twin {
    const struct value *text;
    struct value *shielded; /* If it is captured output. */
    struct value *meaning;  /* If it is this, serialised. */
};

struct shield {
    struct arena *arena;
    char prefix[PREFIX_LEN + 1]; /* Random, so that no data can hold it. */
    struct printed *printed;
    size_t len, cap;
    struct table twins;
};

static struct str text_of(const void *twin) {
    return str_bytes(&((const struct twin *)twin)->text, sizeof(struct value *));
}

static void release(void *twins) {
    table_free(twins);
}

struct shield *shield_new(struct arena *arena) {
    struct shield *shield = arena_alloc(arena, sizeof *shield);
    *shield = (struct shield){arena, .twins.key_of = text_of};
    snprintf(shield->prefix, sizeof shield->prefix, "V%08x%08x", randombytes_random(),
             randombytes_random());
    arena_defer(arena, release, &shield->twins);
    return shield;
}

static const struct twin *twin_of(const struct shield *shield, const struct value *text) {
    return table_find(&shield->twins, str_bytes(&text, sizeof text));
}

/* Returns a string of its own, since twins are known by address. */
static struct value *add_twin(struct shield *shield, struct str text, struct twin twin) {
    struct twin *kept = arena_alloc(shield->arena, sizeof *kept);
    struct value *own = value_str(shield->arena, text);
    *kept = (struct twin){own, twin.shielded, twin.meaning};
    table_add(&shield->twins, kept);
    return own;
}

/* Moves the text before the next token into `*before`, and returns what that stands for. */
static const struct printed *next_token(const struct shield *shield, struct str *rest,
                                        struct str *before) {
    ptrdiff_t at = str_find(*rest, str_of(shield->prefix));
    size_t end = (size_t)at + PREFIX_LEN + INDEX_LEN;
    int64_t index;
    if (at < 0 || end > rest->len || !str_to_int(str_slice(*rest, end - INDEX_LEN, end), &index) ||
        (uint64_t)index >= shield->len)
        return NULL;
    *before = str_slice(*rest, 0, (size_t)at);
    *rest = str_slice(*rest, end, rest->len);
    return &shield->printed[index];
}

static struct value *lift_text(const struct shield *shield, struct str rest) {
    CLEANUP(buf_free) struct buf text = {0};
    struct str before;
    for (const struct printed *printed; (printed = next_token(shield, &rest, &before));) {
        buf_add(&text, before);
        buf_add(&text, printed->text->str);
    }
    buf_add(&text, rest);
    return value_str(shield->arena, buf_str(&text));
}

static struct value *lift_scalar(const struct shield *shield, struct str text, bool is_key) {
    struct str rest = text, before;
    const struct printed *first = next_token(shield, &rest, &before);
    bool is_whole = first && first->value && !before.len && !rest.len;
    return is_whole && (!is_key || first->value->type < VALUE_LIST) ? first->value
                                                                    : lift_text(shield, text);
}

struct value *shield_lift(const struct shield *shield, struct value *parsed) {
    if (parsed->type == VALUE_STR)
        return lift_scalar(shield, parsed->str, false);
    if (parsed->type != VALUE_LIST && parsed->type != VALUE_MAP)
        return parsed;
    struct value *lifted = (parsed->type == VALUE_LIST ? value_list : value_map)(shield->arena);
    for (size_t i = 0; parsed->type == VALUE_LIST && i < parsed->list.len; i++)
        value_append(lifted, shield_lift(shield, parsed->list.items[i]));
    for (size_t i = 0; parsed->type == VALUE_MAP && i < parsed->map.len; i++) {
        struct value *key = parsed->map.entries[i].key;
        value_put(lifted, key->type == VALUE_STR ? lift_scalar(shield, key->str, true) : key,
                  shield_lift(shield, parsed->map.entries[i].value));
    }
    return lifted;
}

/* Whether a scalar that starts here is in quotes, or is a block with no final line break. */
static bool wants_text(struct str out) {
    struct str trimmed = str_trim(out);
    return str_ends_with(out, STR("'")) || str_ends_with(out, STR("\"")) ||
           str_ends_with(trimmed, STR("|-")) || str_ends_with(trimmed, STR(">-"));
}

void jinja_print_shielded(struct render *r, struct value *value) {
    struct shield *shield = r->env->host.shield;
    const struct twin *twin = twin_of(shield, value);
    if (twin && twin->shielded) {
        jinja_emit(r, twin->shielded->str);
        return;
    }
    if (jinja_is_blank(r, value))
        return;
    struct printed printed = {.text = jinja_string(r, jinja_to_string(r, value)->str)};
    if (value->type != VALUE_OBJECT && !wants_text(buf_str(&r->out)))
        printed.value = twin ? twin->meaning : value_copy(r->arena, value);
    shield->printed =
        arena_grow(r->arena, shield->printed, shield->len, &shield->cap, sizeof printed);
    shield->printed[shield->len] = printed;
    jinja_emit(r,
               str_of(arena_printf(r->arena, "%s%0*zu", shield->prefix, INDEX_LEN, shield->len++)));
}

static struct value *unveil(struct render *r, struct value *shielded) {
    struct shield *shield = r->env->host.shield;
    struct str rest = shielded->str, before;
    size_t len = rest.len;
    for (const struct printed *printed; (printed = next_token(shield, &rest, &before));)
        len += printed->text->str.len;
    jinja_afford(r, len, 2);
    return add_twin(shield, lift_text(shield, shielded->str)->str,
                    (struct twin){.shielded = shielded});
}

struct value *jinja_take_output(struct render *r, size_t start) {
    struct value *text = jinja_take(r, start);
    return r->env->host.shield ? unveil(r, text) : text;
}

static bool is_among(const char *name, const char *names) {
    for (struct str rest = str_of(names), one; str_next_field(&rest, ' ', &one);)
        if (str_is(one, name))
            return true;
    return false;
}

struct value *jinja_filter_shielded(struct render *r, const struct builtin *filter,
                                    struct value *subject, const struct arguments *args) {
    struct shield *shield = r->env->host.shield;
    const struct twin *twin = twin_of(shield, jinja_module_text(subject) ?: subject);
    if (twin && twin->shielded && is_among(filter->name, "load_yaml"))
        return shield_lift(shield, jinja_invoke(r, filter, twin->shielded, args));
    /* The width of `indent` may be a string, which would then be data among the structure. */
    bool only_lays_out = twin && is_among(filter->name, "indent trim safe") &&
                         !(args->len && args->items[0]->type == VALUE_STR) &&
                         !value_is(value_get(args->keywords, "width"), VALUE_STR);
    if (only_lays_out && twin->shielded)
        return unveil(r, jinja_invoke(r, filter, twin->shielded, args));
    struct value *result = jinja_invoke(r, filter, subject, args), *meaning = NULL;
    if (only_lays_out)
        meaning = twin->meaning;
    else if (is_among(filter->name, "json tojson yaml yaml_encode"))
        meaning = value_copy(r->arena, subject);
    else if (is_among(filter->name, "yaml_dquote yaml_squote"))
        meaning = jinja_to_string(r, subject);
    return meaning ? add_twin(shield, result->str, (struct twin){.meaning = meaning}) : result;
}
