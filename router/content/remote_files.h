/* The master's files as a job sees them. Each environment's manifest is asked for once, and answers
 * every question but for content, which comes through the agent's cache. */
#pragma once
#include "render/files.h"
#include "router/content/blob.h"
#include "router/content/line.h"

/* Set the first three, and zero the rest. */
struct remote_files {
    struct arena *arena;
    struct line line;
    const char *jid;       /* Or NULL. */
    struct value *listing; /* From each environment asked about to its blob, or null. */
    struct value *names;   /* All environments, once they have been asked for. */
    struct value *manifests;
};

/* These take a struct remote_files. */
extern const struct files_ops remote_files_ops;

/* A request with the fields that all have. */
RETURNS_NONNULL struct value *remote_request(const struct remote_files *remote, const char *op);
/* Sends ahead the question for `env`, or for all environments if that is NULL. */
void remote_files_expect(struct remote_files *remote, const char *env);
/* The shared settings of the master that serves `env`, or else of the first that serves any. */
struct value *remote_files_settings(struct remote_files *remote, const char *env,
                                    struct error *err);
/* Returns a descriptor. Fails with ESTALE if the source no longer has it. */
int remote_open_blob(struct remote_files *remote, const struct blob *blob, struct error *err);
