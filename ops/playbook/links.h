/* Chooses the way to each host, and keeps connections for the tasks that follow. */
#pragma once
#include "ops/playbook/connection.h"
#include "ops/playbook/step.h"

enum link_outcome {
    LINK_SENT,
    LINK_BUSY,   /* That host has enough tasks in flight: try again when one has ended. */
    LINK_FAILED, /* With an error, like the next. The settings are at fault. */
    LINK_UNREACHABLE,
};

/* Lives in the project's arena, and closes its connections when that is freed. */
RETURNS_NONNULL struct links *links_new(struct playbook_run *run);
/* How many tasks may be in flight, going by the limit on descriptors. */
size_t links_capacity(const struct links *links);
/* Closes every connection. None may be in use. */
void links_reset(struct links *links);

/* Starts the step's request, and sets `*sent`. */
enum link_outcome links_send(struct links *links, struct step *step, struct link **sent,
                             struct error *err);
size_t links_waits_for(struct link *link, struct pollfd fds[CONNECTION_MAX_FDS]);
/* As a connection's `advance`. Unless it gives 0, the link is given back. */
int links_receive(struct links *links, struct link *link, struct arena *arena,
                  struct value **result, struct error *err);
