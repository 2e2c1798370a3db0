/* An agent that stands for another machine. role_minion is the one that stands for its own. */
#pragma once
#include "agent/function.h"

#include <event2/event.h>

struct minion_machine {
    void *data;
    const struct value *first_grains; /* NULL to collect them. */
    /* As grains_collect and function_run_read. The first runs in a thread. */
    struct value *(*collect)(struct arena *arena, const struct conf *conf, struct error *err);
    struct function_result (*read)(void *data, const struct conf *conf, const struct value *grains,
                                   struct arena *arena, struct str packed_call);
};

/* As the `start` of role_minion. */
void *minion_start_for(struct event_base *base, const struct conf *conf,
                       struct minion_machine machine, struct error *err);
