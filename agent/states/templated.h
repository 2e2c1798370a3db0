/* The text of a source that may be a template, for states that hand it to a tool. */
#pragma once
#include "agent/fs/source.h"
#include "agent/states/file/common.h"

struct templated {
    struct source_options options;
    struct templating templating;
    struct value *template;
};

/* For ARG_INCLUDE. */
extern const struct arg_spec templated_spec[];

/* `sources` is a URL or a list, as for source_find. The text is terminated. */
int templated_read(struct function_context *ctx, const struct value *sources,
                   const struct templated *how, struct str *text, struct error *err);
