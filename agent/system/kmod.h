/* Kernel modules, and the file of those that are loaded at boot. */
#pragma once
#include "agent/system/work.h"

struct kmod_request {
    const char *name;      /* Its parameters may follow. */
    struct arg_texts mods; /* In place of the name. */
    bool persist, comment;
};

#define KMOD_PERSIST ARG(struct kmod_request, persist, ARG_BOOL, "Also for later boots.")
#define KMOD_COMMENT                                                                               \
    ARG(struct kmod_request, comment, ARG_BOOL, "Leave its line in the file, as a comment.",       \
        .fallback = "True")

/* A list of {module, size, depcount, deps}. */
struct value *kmod_table(struct function_context *ctx, struct error *err);
/* The sorted names of those that are loaded now, or else at boot. */
struct value *kmod_names(struct function_context *ctx, bool at_boot, struct error *err);
/* Whether the list of names has `name`, in which - and _ are alike. */
bool kmod_is_among(const struct value *names, const char *name);
/* Adds the work, if any, and notes each module that it changes as "loaded" or "removed". */
int kmod_ensure(struct work *work, const struct kmod_request *request, bool load,
                struct error *err);
