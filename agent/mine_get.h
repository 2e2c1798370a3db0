/* Reading the mine, for the function and for the runner of that name. */
#pragma once
#include "agent/args.h"

struct mine_get_args {
    struct value *tgt, *fun;
    const char *tgt_type;
};

extern const struct arg_spec mine_get_spec[];

/* Completes the map `request`, which has the fields of a `mine_get`, and returns one page. */
typedef struct value *mine_pager(void *data, struct value *request, struct error *err);
/* Whether the answer is by entry and then by agent, as it is for a list, or only by agent. */
bool mine_get_is_nested(struct arena *arena, const struct value *fun);
struct value *mine_get(struct arena *arena, const struct mine_get_args *args, mine_pager *pager,
                       void *data, struct error *err);
