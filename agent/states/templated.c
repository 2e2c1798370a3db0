#include "agent/states/templated.h"

const struct arg_spec templated_spec[] = {
    ARG(struct templated, template, ARG_ANY, "`jinja`, to render the source.",
        .keyword_only = true),
    ARG_INCLUDE(struct templated, templating, templating_spec),
    ARG_INCLUDE(struct templated, options, source_options_spec),
    {0},
};

int templated_read(struct function_context *ctx, const struct value *sources,
                   const struct templated *how, struct str *text, struct error *err) {
    struct source source;
    if (source_find(ctx, sources, &how->options, &source, err) < 0)
        return -1;
    return source_text(ctx, &source, templating_engine(ctx->arena, how->template),
                       templating_variables(&how->templating, value_map(ctx->arena)), text, err);
}
