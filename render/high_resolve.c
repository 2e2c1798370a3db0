/* The parts of an SLS that reach into other declarations: extend, exclude, use and the requisites
 * that end in "_in". Afterwards each declaration says all there is to say about itself. */
#include "render/high.h"

#include "base/glob.h"
#include "base/log.h"
#include "render/requisite.h"
#include "render/sls.h"

/* One module's part of an ID. */
struct declaration {
    struct value *id, *module, *arguments;
    const char *sls;
    struct value *additions; /* Held back until all are known, so that `use` does not chain. */
    bool excluded;
};

struct resolver {
    struct arena *arena;
    struct value *high, *problems;
    struct value *excluded_ids, *excluded_sls; /* A map as a set, and a list of globs. */
    struct declaration *declarations;
    size_t len, cap;
    struct state_index *by_id, *by_name; /* NULL until a reference needs them. */
};

static struct value *pair(struct arena *arena, struct value *key, struct value *value) {
    struct value *map = value_map(arena);
    value_put(map, key, value);
    return map;
}

static void read_excludes(struct resolver *r) {
    const struct value *excludes = value_get(r->high, "__exclude__");
    for (size_t i = 0; excludes && i < excludes->list.len; i++) {
        struct value *item = excludes->list.items[i], *id = value_get(item, "id");
        struct value *sls = item->type == VALUE_STR ? item : value_get(item, "sls");
        if (value_is(sls, VALUE_STR))
            value_append(r->excluded_sls, sls);
        else if (id)
            value_put(r->excluded_ids, id, id);
        else
            sls_complain(r->problems, "an exclude must be 'sls: name' or 'id: name'");
    }
}

static bool sls_is_excluded(const struct resolver *r, const struct value *body) {
    for (size_t i = 0; i < r->excluded_sls->list.len; i++)
        if (glob_matches(r->excluded_sls->list.items[i]->str.data,
                         value_get_text(body, "__sls__", "")))
            return true;
    return false;
}

static bool is_excluded(const struct resolver *r, struct value_entry entry) {
    return value_find(r->excluded_ids, entry.key) || sls_is_excluded(r, entry.value);
}

static void list_declarations(struct resolver *r) {
    r->len = 0;
    r->by_id = r->by_name = NULL;
    for (size_t i = 0; i < r->high->map.len; i++) {
        struct value_entry id = r->high->map.entries[i];
        for (size_t k = 0; !high_is_private(id.key) && k < id.value->map.len; k++) {
            struct value_entry state = id.value->map.entries[k];
            if (high_is_private(state.key))
                continue;
            r->declarations =
                arena_grow(r->arena, r->declarations, r->len, &r->cap, sizeof *r->declarations);
            r->declarations[r->len++] = (struct declaration){
                id.key, state.key, state.value, value_get_text(id.value, "__sls__", ""),
                .excluded = is_excluded(r, id)};
        }
    }
}

/* The map among `arguments` that has the last word on `key`, or NULL. */
static struct value *holder_of(const struct value *arguments, const struct value *key) {
    for (size_t i = arguments->list.len; i > 0; i--)
        if (value_find(arguments->list.items[i - 1], key))
            return arguments->list.items[i - 1];
    return NULL;
}

static void index_name(struct resolver *r, size_t number, const struct value *name) {
    if (value_is(name, VALUE_MAP) && name->map.len)
        name = name->map.entries[0].key;
    if (!value_is(name, VALUE_STR))
        return;
    state_index_add(r->by_name, r->declarations[number].module->str.data, name->str.data, number);
    state_index_add(r->by_name, "id", name->str.data, number);
}

static void build_indexes(struct resolver *r) {
    r->by_id = state_index_new(r->arena);
    r->by_name = state_index_new(r->arena);
    for (size_t i = 0; i < r->len; i++) {
        const struct declaration *d = &r->declarations[i];
        state_index_add(r->by_id, d->module->str.data, d->id->str.data, i);
        state_index_add(r->by_id, "sls", d->sls, i);
        if (i == 0 || d[-1].id != d->id) /* As in Salt, a bare ID means its first module. */
            state_index_add(r->by_id, "id", d->id->str.data, i);
        for (size_t k = 0; k < d->arguments->list.len; k++) {
            const struct value *names = value_get(d->arguments->list.items[k], "names");
            index_name(r, i, value_get(d->arguments->list.items[k], "name"));
            for (size_t n = 0; names && n < names->list.len; n++)
                index_name(r, i, names->list.items[n]);
        }
    }
}

static const struct plan_group *find(struct resolver *r, struct reference reference) {
    if (!r->by_id)
        build_indexes(r);
    const struct plan_group *found = state_index_find(r->by_id, reference);
    return found->len ? found : state_index_find(r->by_name, reference);
}

/* A requisite is added to. Any other argument is replaced. */
static void set_argument(struct arena *arena, struct value *arguments, struct value_entry given) {
    struct value *holder = holder_of(arguments, given.key);
    if (value_is_text(given.key, "name")) {
        struct value *names = value_text(arena, "names"), *plural = holder_of(arguments, names);
        if (plural) {
            value_remove(plural, names);
            holder = holder ? holder : plural;
        }
    }
    if (!holder)
        value_append(arguments, holder = value_map(arena));
    if (!requisite_named(given.key)) {
        value_put(holder, given.key, given.value);
        return;
    }
    struct value *list = value_find(holder, given.key), *more = value_as_list(arena, given.value);
    value_put(holder, given.key, list = list ? value_as_list(arena, list) : value_list(arena));
    for (size_t i = 0; i < more->list.len; i++)
        value_append(list, more->list.items[i]);
}

static void set_function(struct value *arguments, struct value *function) {
    for (size_t i = 0; i < arguments->list.len; i++)
        if (arguments->list.items[i]->type == VALUE_STR) {
            arguments->list.items[i] = function;
            return;
        }
    value_append(arguments, function);
}

static void amend(struct arena *arena, struct value *arguments, const struct value *changes) {
    for (size_t i = 0; i < changes->list.len; i++) {
        struct value *change = changes->list.items[i];
        if (change->type == VALUE_STR)
            set_function(arguments, change);
        for (size_t k = 0; change->type == VALUE_MAP && k < change->map.len; k++)
            set_argument(arena, arguments, change->map.entries[k]);
    }
}

static struct value *body_to_extend(struct resolver *r, const struct value *id,
                                    const struct value *module) {
    struct value *body = high_is_private(id) ? NULL : value_find(r->high, id);
    if (body || !r->len)
        return body;
    const struct plan_group *found = find(r, (struct reference){module->str.data, id->str.data});
    return found->len == 1 ? value_find(r->high, r->declarations[found->steps[0]].id) : NULL;
}

static void extend(struct resolver *r, struct value_entry extension) {
    const struct value *changes = extension.value;
    for (size_t i = 0; !sls_is_excluded(r, changes) && i < changes->map.len; i++) {
        struct value_entry state = changes->map.entries[i];
        if (high_is_private(state.key))
            continue;
        struct value *body = body_to_extend(r, extension.key, state.key);
        if (!body)
            sls_complain(r->problems,
                         "the SLS '%s' extends the ID '%s', which is not part of this run; is an "
                         "include missing?",
                         value_get_text(changes, "__sls__", ""), extension.key->str.data);
        else if (value_find(body, state.key))
            amend(r->arena, value_find(body, state.key), state.value);
        else
            value_put(body, state.key, state.value);
    }
}

static void hold_back(struct resolver *r, struct declaration *to, struct value *key,
                      struct value *value) {
    if (!to->additions)
        to->additions = value_list(r->arena);
    value_append(to->additions, pair(r->arena, key, value));
}

static void add_requisite(struct resolver *r, struct declaration *to, const char *keyword,
                          const struct declaration *target) {
    hold_back(r, to, value_text(r->arena, keyword), pair(r->arena, target->module, target->id));
}

static void inherit(struct resolver *r, struct declaration *heir, const struct declaration *from) {
    for (size_t i = 0; i < from->arguments->list.len; i++) {
        const struct value *item = from->arguments->list.items[i];
        for (size_t k = 0; item->type == VALUE_MAP && k < item->map.len; k++) {
            struct value_entry entry = item->map.entries[k];
            const struct requisite *requisite = requisite_named(entry.key);
            if (!(requisite && requisite->not_inherited) && !value_is_text(entry.key, "name") &&
                !value_is_text(entry.key, "names") && !holder_of(heir->arguments, entry.key))
                hold_back(r, heir, entry.key, entry.value);
        }
    }
}

static void relate(struct resolver *r, const struct requisite *requisite,
                   struct declaration *source, struct declaration *target) {
    if (strcmp(requisite->name, "use") == 0)
        inherit(r, source, target);
    else if (strcmp(requisite->name, "use_in") == 0)
        inherit(r, target, source);
    else if (requisite->reverses)
        add_requisite(r, target, requisite->reverses, source);
    /* Only for show: the plan works this out again from `prereq`. */
    if (requisite->relation == PLAN_PREREQ)
        add_requisite(r, target, "prerequired", source);
    else if (strcmp(requisite->name, "prereq_in") == 0)
        add_requisite(r, source, "prerequired", target);
}

static void report_missing(struct resolver *r, const struct declaration *source,
                           const struct requisite *requisite, struct reference reference) {
    const char *text = arena_printf(
        r->arena, "ID '%s' in SLS '%s': %s names '%s: %s', which is not part of this run",
        source->id->str.data, source->sls, requisite->name, reference.kind, reference.pattern);
    bool is_loose = strcmp(reference.kind, "id") == 0 || strcmp(reference.kind, "sls") == 0;
    if (requisite->reverses && !is_loose)
        sls_complain(r->problems, "%s", text);
    else if (requisite->relation != PLAN_PREREQ) /* Salt passes over these, so trees hold them. */
        log_warning("%s", text);
}

static void follow(struct resolver *r, struct declaration *source, struct value_entry argument) {
    const struct requisite *requisite = requisite_named(argument.key);
    if (!requisite || !(requisite->reverses || requisite->relation == PLAN_PREREQ ||
                        str_starts_with(argument.key->str, STR("use"))))
        return;
    struct references references = references_read(r->arena, argument.value);
    for (size_t i = 0; i < references.len; i++) {
        const struct plan_group *found = find(r, references.items[i]);
        if (!found->len)
            report_missing(r, source, requisite, references.items[i]);
        for (size_t k = 0; k < found->len; k++)
            relate(r, requisite, source, &r->declarations[found->steps[k]]);
    }
}

static void follow_all(struct resolver *r) {
    for (struct declaration *d = r->declarations; r->len && d < r->declarations + r->len; d++)
        for (size_t i = 0; !d->excluded && i < d->arguments->list.len; i++) {
            const struct value *item = d->arguments->list.items[i];
            for (size_t k = 0; item->type == VALUE_MAP && k < item->map.len; k++)
                follow(r, d, item->map.entries[k]);
        }
    for (size_t i = 0; i < r->len; i++)
        if (r->declarations[i].additions)
            amend(r->arena, r->declarations[i].arguments, r->declarations[i].additions);
}

void high_resolve(struct arena *arena, struct value *high, struct value *problems) {
    struct resolver r = {arena, high, problems, value_map(arena),
                         .excluded_sls = value_list(arena)};
    read_excludes(&r);
    list_declarations(&r);
    const struct value *extensions = value_get(high, "__extend__");
    for (size_t i = 0; extensions && i < extensions->list.len; i++)
        for (size_t k = 0; k < extensions->list.items[i]->map.len; k++)
            extend(&r, extensions->list.items[i]->map.entries[k]);
    if (extensions)
        list_declarations(&r);
    follow_all(&r);
    struct value *kept = value_map(arena);
    for (size_t i = 0; i < high->map.len; i++)
        if (!high_is_private(high->map.entries[i].key) && !is_excluded(&r, high->map.entries[i]))
            value_put(kept, high->map.entries[i].key, high->map.entries[i].value);
    *high = *kept;
    if (extensions && !problems->list.len)
        high_verify(high, problems); /* An extension may have added a module without a function. */
}
