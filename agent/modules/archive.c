/* archive: looking into archives and unpacking them. */
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/system/extract.h"
#include "agent/system/texts.h"

struct archive_args {
    const char *name, *dest, *password;
    struct arg_texts excludes;
    int64_t strip_components;
    bool extract_perms;
    struct source_options fetch;
};

static const struct arg_spec list_spec[] = {
    ARG(struct archive_args, name, ARG_TEXT, "The archive's path or URL.", .required = true),
    ARG(struct archive_args, strip_components, ARG_INT, "Leading parts of each path to drop.",
        .keyword_only = true),
    ARG(struct archive_args, password, ARG_TEXT, "The password of a zip file.",
        .keyword_only = true),
    ARG_INCLUDE(struct archive_args, fetch, source_options_spec),
    ARG_IGNORE("archive_format"),
    ARG_IGNORE("clean"),
    ARG_REFUSE("verbose"),
    {0},
};

static const struct arg_spec unzip_spec[] = {
    ARG_AS("zip_file", struct archive_args, name, ARG_TEXT, "The archive.", .required = true),
    ARG(struct archive_args, dest, ARG_ABS_PATH, "The folder to extract into.", .required = true),
    ARG(struct archive_args, excludes, ARG_TEXTS, "Patterns of members to leave out."),
    ARG(struct archive_args, password, ARG_TEXT, "Its password.", .keyword_only = true),
    ARG(struct archive_args, extract_perms, ARG_BOOL, "Give files their modes from the archive.",
        .fallback = "True", .keyword_only = true),
    {0},
};

/* Returns the members' paths, and extracts them if there is a `dest`. */
static struct value *process(struct function_context *ctx, const void *raw, struct error *err) {
    const struct archive_args *args = raw;
    struct extract_options options = {args->strip_components,
                                      texts_of_args(ctx->arena, args->excludes), args->password,
                                      .ignore_modes = !args->extract_perms, .owner = ATTRS_ANY};
    struct source source;
    if (source_named(ctx, args->name, &args->fetch, &source, err) < 0)
        return NULL;
    CLEANUP(closep) int fd = source_open(ctx, &source, NULL, err);
    struct extract_members members;
    if (fd < 0 || extract_list(ctx, fd, &options, &members, err) < 0 ||
        (args->dest && (tree_make_folders(args->dest, ATTRS_ANY, err) < 0 ||
                        extract_all(ctx, fd, &options, args->dest, err) < 0)))
        return NULL;
    struct value *paths = value_list(ctx->arena);
    for (const struct extract_member *m = members.items; m && m < members.items + members.len; m++)
        if (*m->path)
            value_append(paths, value_printf(ctx->arena, "%s%s", m->path,
                                             S_ISDIR(m->status.st_mode) ? "/" : ""));
    return args->dest ? paths : texts_union(ctx->arena, paths, NULL);
}

const struct function_def archive_functions[] = {
    {"archive.list", process, list_spec,
     .doc = "Return the sorted paths in a tar, zip or rar file."},
    {"archive.unzip", process, unzip_spec, .doc = "Extract an archive, and return its paths."},
    {0},
};
