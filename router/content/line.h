/* A job's line to its agent's socket. Blocking. A request that the agent's restart cuts off is made
 * again, so every request must be harmless to repeat. */
#pragma once
#include "router/client.h"
#include "router/content/stand_in.h"

/* Set the first two, and zero the rest. */
struct line {
    const struct conf *conf;
    struct stand_in *stand_in; /* Started if no agent runs. NULL to wait for the agent instead. */
    struct client *client;
    const struct value *sent; /* The request whose reply is still to be read. */
};

void line_close(struct line *line);
/* Sends `request` ahead, if an agent is there, so that line_call has less to wait for. */
void line_send_ahead(struct line *line, const struct value *request);
/* Returns the reply's one item. */
struct value *line_call(struct line *line, struct arena *arena, const struct value *request,
                        struct error *err);
