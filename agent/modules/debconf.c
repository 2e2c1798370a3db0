/* debconf: the answers that Debian's packages get to their questions. */
#include "agent/system/debconf.h"

#include "agent/system/texts.h"

struct debconf_args {
    const char *package, *question, *type, *value;
    struct value *extra;
};

static const struct arg_spec show_spec[] = {
    ARG_AS("name", struct debconf_args, package, ARG_TEXT, "The package.", .required = true), {0}};

static const struct arg_spec set_spec[] = {
    ARG(struct debconf_args, package, ARG_TEXT, "The package.", .required = true),
    ARG(struct debconf_args, question, ARG_TEXT, "The question.", .required = true),
    ARG(struct debconf_args, type, ARG_TEXT, "Its type, such as string.", .required = true),
    ARG(struct debconf_args, value, ARG_TEXT, "The answer.", .required = true),
    ARG(struct debconf_args, extra, ARG_VARARGS, "More words of the answer."),
    {0},
};

static struct value *selections(struct function_context *ctx, UNUSED const void *args,
                                struct error *err) {
    return debconf_selections(ctx, err);
}

static struct value *show(struct function_context *ctx, const void *raw, struct error *err) {
    const struct value *all = debconf_selections(ctx, err);
    struct value *answers = value_get(all, ((const struct debconf_args *)raw)->package);
    return all && !answers ? value_null(ctx->arena) : answers;
}

static struct value *set(struct function_context *ctx, const void *raw, struct error *err) {
    const struct debconf_args *args = raw;
    struct value *words = value_list(ctx->arena);
    /* The command line reads `true` as a boolean, which debconf knows only in lower case. */
    bool truth = strcmp(args->value, "True") == 0, boolean = strcmp(args->type, "boolean") == 0;
    bool lower = boolean && (truth || strcmp(args->value, "False") == 0);
    value_append(words, value_text(ctx->arena, !lower ? args->value : truth ? "true" : "false"));
    for (size_t i = 0; i < args->extra->list.len; i++)
        value_append(words,
                     value_str(ctx->arena, args_as_str(ctx->arena, args->extra->list.items[i])));
    const char *line = debconf_line(ctx->arena, args->package, args->question, args->type,
                                    texts_join(ctx->arena, words, " "), err);
    if (!line)
        return NULL;
    struct work *work = work_new(ctx);
    debconf_feed(work, str_of(line));
    return work_finish(work, value_bool(ctx->arena, true), err);
}

const struct function_def debconf_functions[] = {
    {"debconf.get_selections", selections, .doc = "Return the answers of every package."},
    {"debconf.show", show, show_spec, .doc = "Return a package's answers, or None."},
    {"debconf.set", set, set_spec, .doc = "Answer a question."},
    {0},
};
