/* A private temporary file, for a program that must be given a path. */
#pragma once
#include "agent/fs/source.h"

struct scratch_spec {
    const char *folder; /* Used if nobody else could swap the file there. By default $TMPDIR. */
    const char *suffix;
    const char *owner; /* A user, or NULL. */
    mode_t mode;
};

/* These return the path of a file that is removed when the job ends, or NULL. */
const char *scratch_from_text(struct function_context *ctx, struct scratch_spec spec,
                              struct str text, struct error *err);
const char *scratch_from_source(struct function_context *ctx, struct scratch_spec spec,
                                struct source *source, struct error *err);
const char *scratch_from_fd(struct function_context *ctx, struct scratch_spec spec, int from,
                            struct error *err);
