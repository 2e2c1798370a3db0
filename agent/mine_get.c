#include "agent/mine_get.h"

#include "base/merge.h"

const struct arg_spec mine_get_spec[] = {
    ARG(struct mine_get_args, tgt, ARG_ANY, "The agents whose entries are wanted.",
        .required = true),
    ARG(struct mine_get_args, fun, ARG_ANY,
        "The entry's name, or several as a list or parted by commas.", .required = true),
    ARG(struct mine_get_args, tgt_type, ARG_TEXT, "The kind of target; any but those of pillar.",
        .fallback = "glob", .alias = "expr_form"),
    {0},
};

static struct value *names_of(struct arena *arena, const struct value *fun) {
    struct value *names = value_list(arena);
    for (size_t i = 0; fun->type == VALUE_LIST && i < fun->list.len; i++)
        value_append(names, value_str(arena, args_as_str(arena, fun->list.items[i])));
    struct str rest = fun->type == VALUE_LIST ? STR("") : args_as_str(arena, fun), name;
    while (str_next_field(&rest, ',', &name))
        value_append(names, value_str(arena, name));
    return names;
}

bool mine_get_is_nested(struct arena *arena, const struct value *fun) {
    return fun->type == VALUE_LIST || names_of(arena, fun)->list.len != 1;
}

static struct value *get_one(struct arena *arena, const struct mine_get_args *args,
                             struct value *name, mine_pager *pager, void *data, struct error *err) {
    struct value *found = value_map(arena);
    for (const char *from = ""; from;) {
        struct value *request = value_map(arena);
        value_set_text(request, "op", "mine_get");
        value_set(request, "tgt", args->tgt);
        value_set_text(request, "tgt_type", args->tgt_type);
        value_set(request, "fun", name);
        value_set_text(request, "from", from);
        const struct value *page = pager(data, request, err);
        if (!page)
            return NULL;
        if (value_is(value_get(page, "found"), VALUE_MAP))
            merge_shallow(found, value_get(page, "found"));
        from = value_get_text(page, "next", NULL);
    }
    return found;
}

struct value *mine_get(struct arena *arena, const struct mine_get_args *args, mine_pager *pager,
                       void *data, struct error *err) {
    const struct value *names = names_of(arena, args->fun);
    bool is_nested = mine_get_is_nested(arena, args->fun);
    struct value *by_name = value_map(arena);
    for (size_t i = 0; i < names->list.len; i++) {
        struct value *found = get_one(arena, args, names->list.items[i], pager, data, err);
        if (!found || !is_nested)
            return found;
        if (found->map.len)
            value_put(by_name, names->list.items[i], found);
    }
    return by_name;
}
