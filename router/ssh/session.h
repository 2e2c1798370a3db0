/* One worker on an SSH host, which runs any number of calls, one at a time. Blocking. Sessions may
 * be in different threads. The process must ignore or catch SIGPIPE.
 *
 * The host is not trusted. It gets only what the call's source holds, and pillar only for the
 * target's name. */
#pragma once
#include "agent/content.h"
#include "router/ssh/target.h"

struct ssh_session;

/* Connects, and starts the worker. That collects the host's grains, unless `grains` gives them.
 * Borrows `grains`. NULL on failure, and then nothing has run; the code is EPERM if the login
 * itself worked. */
struct ssh_session *ssh_session_new(const struct ssh_target *target, const struct value *grains,
                                    struct error *err);
/* A call that is running on the host goes on. NULL is a no-op. */
void ssh_session_free(struct ssh_session *session);
DEFINE_CLEANUP(struct ssh_session, ssh_session_free)

/* A map, as of the session's start. It lasts as long as the session. */
RETURNS_NONNULL const struct value *ssh_session_grains(const struct ssh_session *session);
/* Between calls, this becomes readable only when the session has ended. */
int ssh_session_fd(const struct ssh_session *session);

/* These fail only if the session broke, after which it is of no more use, and nobody knows how far
 * the call has come.
 *
 * As function_run_from does. For a host in the tree, `deputy` is the conf of the agent that
 * `source` leads to. Otherwise it is NULL, and `source` needs only files, pillar and settings. */
int ssh_session_run(struct ssh_session *session, struct arena *arena, const struct value *call,
                    const struct content_source *source, const struct conf *deputy,
                    struct function_result *result, struct error *err);
/* As function_run_read does, waiting for at most `timeout_ms`. */
int ssh_session_read(struct ssh_session *session, struct arena *arena, struct str packed_call,
                     const struct value *grains, int64_t timeout_ms, struct function_result *result,
                     struct error *err);
/* As task_run does, or NULL. */
struct value *ssh_session_task(struct ssh_session *session, struct arena *arena,
                               const struct value *request, struct error *err);
/* Removes the worker from the host, with all that it has kept there. */
int ssh_session_wipe(struct ssh_session *session, struct error *err);
