/* A job's source of files and pillar when they come from a master. It lives in the job's arena, and
 * touches no socket until it is used. Under `file_client: local` it is only the way to the agent.
 */
#pragma once
#include "agent/content.h"

/* For a worker, which waits for its agent if that is restarting. */
const struct content_source *remote_for_worker(struct arena *arena, const struct conf *conf,
                                               const struct value *grains, const char *jid);
/* For salt-call, which brings up a link of its own if no agent is running. */
const struct content_source *remote_for_call(struct arena *arena, const struct conf *conf);
