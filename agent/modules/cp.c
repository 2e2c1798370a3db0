/* cp.*: files from the state tree and from URLs. As in Salt, a source that is not there gives an
 * empty or false value; any other failure is an error. */
#include "agent/content.h"
#include "agent/fs/filter.h"
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "base/merge.h"

#include <errno.h>

/* One struct serves all: each table names the fields that its function takes. */
struct cp_args {
    const char *path, *dest, *saltenv, *template;
    struct value *where, *variables, *source_hash, *verify_ssl;
    struct arg_texts paths, include_pat, exclude_pat;
    bool makedirs, include_empty, octal;
};

#define ROW(...) ARG(struct cp_args, __VA_ARGS__)
#define PATH_ROW ROW(path, ARG_TEXT, "A URL, or a path on the machine.", .required = true)
#define FOLDER_ROW ROW(path, ARG_TEXT, "A salt:// folder.", .required = true)
#define DEST_ROW ROW(dest, ARG_TEXT, "Where to put it. Empty for the cache.", .required = true)
#define ENV_ROW ROW(saltenv, ARG_TEXT, "The environment.")
#define MAKEDIRS_ROW ROW(makedirs, ARG_BOOL, "Make missing parent folders.")
#define HASH_ROW ROW(source_hash, ARG_ANY, "The sum that a download must have.")
#define NAMES_ROW ROW(template, ARG_TEXT, "`jinja` renders the two names, not the content.")
#define VARIABLES_ROW ROW(variables, ARG_KEYWORDS, "Variables for the template.")

static const struct arg_spec path_spec[] = {PATH_ROW, ENV_ROW, {0}};
static const struct arg_spec get_file_spec[] = {
    PATH_ROW, DEST_ROW, ENV_ROW, MAKEDIRS_ROW, NAMES_ROW, ARG_IGNORE("gzip"), VARIABLES_ROW, {0}};
static const struct arg_spec get_dir_spec[] = {
    FOLDER_ROW, DEST_ROW, ENV_ROW, NAMES_ROW, ARG_IGNORE("gzip"), VARIABLES_ROW, {0}};

static const struct arg_spec get_template_spec[] = {
    PATH_ROW, DEST_ROW,     ROW(template, ARG_TEXT, "The engine.", .fallback = "jinja"),
    ENV_ROW,  MAKEDIRS_ROW, VARIABLES_ROW,
    {0},
};

static const struct arg_spec get_url_spec[] = {
    PATH_ROW,
    ARG_AS("dest", struct cp_args, where, ARG_ANY,
           "Where to put it. Empty for the cache, and None to return the content.", .fallback = ""),
    ENV_ROW,
    MAKEDIRS_ROW,
    HASH_ROW,
    {0},
};

static const struct arg_spec cache_file_spec[] = {
    PATH_ROW,
    ENV_ROW,
    HASH_ROW,
    ROW(verify_ssl, ARG_ANY, "False accepts any certificate."),
    ARG_IGNORE("use_etag"),
    {0},
};

static const struct arg_spec cache_files_spec[] = {
    ROW(paths, ARG_TEXTS, "URLs, as a list or parted by commas.", .required = true),
    ENV_ROW,
    {0},
};

static const struct arg_spec cache_dir_spec[] = {
    FOLDER_ROW,
    ENV_ROW,
    ROW(include_empty, ARG_BOOL, "Make empty folders, too."),
    ROW(include_pat, ARG_TEXTS, "Take only these paths: globs, or regular expressions after E@."),
    ROW(exclude_pat, ARG_TEXTS, "Leave these out."),
    {0},
};

static const struct arg_spec stat_spec[] = {
    PATH_ROW,
    ENV_ROW,
    ROW(octal, ARG_BOOL, "As text such as 0644, and not as a number.", .fallback = "True"),
    {0},
};

static int name_source(struct function_context *ctx, const struct cp_args *args,
                       struct source *source, struct error *err) {
    struct source_options options = {.source_hash = args->source_hash,
                                     .saltenv = args->saltenv,
                                     .skip_verify = !value_truthy(args->source_hash),
                                     .verify_ssl = args->verify_ssl};
    return source_named(ctx, args->path, &options, source, err);
}

static struct value *if_absent(const struct error *err, struct value *value) {
    return err->code == ENOENT ? value : NULL;
}

/* Neither name can climb out of the cache. */
static const char *cache_path(struct function_context *ctx, const char *kind,
                              const struct source *source) {
    struct arena *arena = ctx->arena;
    return arena_printf(
        arena, "%s/%s%s%s", ctx->conf->cachedir, kind,
        tree_normalize(arena, arena_printf(arena, "/%s", source->env)),
        tree_normalize(arena,
                       arena_printf(arena, "/%s",
                                    source->kind == SOURCE_REMOTE ? source->url : source->path)));
}

/* Copies `fd`, or else `text`, to `dest`, or to the cache if that is empty. Returns the path. */
static struct value *deliver(struct function_context *ctx, const struct cp_args *args,
                             const struct source *source, int fd, struct str text,
                             struct error *err) {
    bool cached = !args->dest || !*args->dest;
    const char *path =
        cached ? cache_path(ctx, fd >= 0 ? "files" : "extrn_files", source) : args->dest;
    if (!cached && (tree_is_folder(path) || !*tree_basename(path)))
        path = tree_join(ctx->arena, path, tree_basename(source->url));
    if ((cached || args->makedirs) &&
        tree_make_folders(tree_dirname(ctx->arena, path), cached ? ATTRS_PRIVATE_FOLDER : ATTRS_ANY,
                          err) < 0)
        return NULL;
    struct attrs attrs = cached ? ATTRS_PRIVATE_FILE : ATTRS_ANY;
    int result =
        fd >= 0 ? writer_put_file(path, fd, attrs, err) : writer_put(path, text, attrs, err);
    return result < 0 ? NULL : value_text(ctx->arena, path);
}

static struct value *fetch(struct function_context *ctx, const struct cp_args *args,
                           struct source *source, struct value *absent, struct error *err) {
    const char *location;
    CLEANUP(closep) int fd = source_open(ctx, source, &location, err);
    if (fd < 0)
        return if_absent(err, absent);
    if (source->kind != SOURCE_SALT && (!args->dest || !*args->dest))
        return value_text(ctx->arena, location);
    return deliver(ctx, args, source, fd, (struct str){0}, err);
}

/* A download that is not there is an error all the same. */
static struct value *fetch_named(struct function_context *ctx, const struct cp_args *args,
                                 struct value *absent, struct error *err) {
    struct source source;
    if (name_source(ctx, args, &source, err) < 0)
        return NULL;
    return fetch(ctx, args, &source, source.kind == SOURCE_REMOTE ? NULL : absent, err);
}

static int render_names(struct function_context *ctx, struct cp_args *args, struct error *err) {
    const char **names[] = {&args->path, &args->dest};
    for (size_t i = 0; args->template && i < COUNT_OF(names); i++) {
        struct render_input input = {
            .env = args->saltenv, .text = str_of(*names[i]), .variables = args->variables};
        struct str text;
        if (content_render(ctx, args->template, &input, &text, err) < 0)
            return -1;
        *names[i] = text.data;
    }
    return 0;
}

static struct value *get_file(struct function_context *ctx, const void *raw, struct error *err) {
    struct cp_args args = *(const struct cp_args *)raw;
    return render_names(ctx, &args, err) < 0
               ? NULL
               : fetch_named(ctx, &args, value_text(ctx->arena, ""), err);
}

static struct value *cache_file(struct function_context *ctx, const void *args, struct error *err) {
    return fetch_named(ctx, args, value_bool(ctx->arena, false), err);
}

static struct value *cache_files(struct function_context *ctx, const void *raw, struct error *err) {
    struct cp_args args = *(const struct cp_args *)raw;
    struct value *paths = value_list(ctx->arena);
    for (size_t i = 0; i < args.paths.len; i++) {
        for (struct str rest = str_of(args.paths.items[i]), url;
             str_next_field(&rest, args.paths.len == 1 ? ',' : '\0', &url);) {
            args.path = arena_str(ctx->arena, url).data;
            struct value *path = cache_file(ctx, &args, err);
            if (!path)
                return NULL;
            value_append(paths, path);
        }
    }
    return paths;
}

static struct value *get_file_str(struct function_context *ctx, const void *args,
                                  struct error *err) {
    struct source source;
    struct str text;
    if (name_source(ctx, args, &source, err) < 0)
        return NULL;
    if (source_text(ctx, &source, NULL, NULL, &text, err) < 0)
        return source.kind == SOURCE_REMOTE ? NULL : if_absent(err, value_bool(ctx->arena, false));
    return value_str(ctx->arena, text);
}

static struct value *get_url(struct function_context *ctx, const void *raw, struct error *err) {
    struct cp_args args = *(const struct cp_args *)raw;
    if (!value_is(args.where, VALUE_STR))
        return get_file_str(ctx, &args, err);
    args.dest = args.where->str.data;
    return cache_file(ctx, &args, err);
}

static struct value *get_template(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct cp_args *args = raw;
    struct value *variables = value_copy(ctx->arena, args->variables);
    const struct value *context = value_get(args->variables, "context");
    if (value_is(context, VALUE_MAP))
        merge_shallow(variables, context);
    struct source source;
    struct str text;
    if (name_source(ctx, args, &source, err) < 0)
        return NULL;
    if (source_text(ctx, &source, args->template, variables, &text, err) < 0)
        return if_absent(err, value_text(ctx->arena, ""));
    return deliver(ctx, args, &source, -1, text, err);
}

static struct value *is_cached(struct function_context *ctx, const void *args, struct error *err) {
    struct source source;
    if (name_source(ctx, args, &source, err) < 0)
        return NULL;
    const char *path = source.kind == SOURCE_REMOTE ? source_cache_path(ctx, &source)
                                                    : cache_path(ctx, "files", &source);
    return value_text(ctx->arena, source.kind != SOURCE_LOCAL && tree_exists(path) ? path : "");
}

static struct value *hash_file(struct function_context *ctx, const void *args, struct error *err) {
    struct source source;
    char hex[DIGEST_HEX_SIZE];
    if (name_source(ctx, args, &source, err) < 0)
        return NULL;
    if (source_sha256(ctx, &source, hex, err) < 0)
        return if_absent(err, source.kind == SOURCE_SALT ? value_text(ctx->arena, "")
                                                         : value_map(ctx->arena));
    struct value *hash = value_map(ctx->arena);
    value_set_text(hash, "hash_type", "sha256");
    value_set_text(hash, "hsum", hex);
    return hash;
}

static struct value *stat_file(struct function_context *ctx, const void *raw, struct error *err) {
    const struct cp_args *args = raw;
    struct source source;
    int mode = name_source(ctx, args, &source, err) < 0 ? -1 : source_mode(ctx, &source, err);
    if (mode < 0)
        return if_absent(err, value_null(ctx->arena));
    return args->octal ? attrs_mode_text(ctx->arena, (mode_t)mode)
                       : value_int(ctx->arena, S_IFREG | mode);
}

static struct value *fetch_entry(struct function_context *ctx, const struct cp_args *args,
                                 const struct source *folder, const struct files_entry *entry,
                                 struct error *err) {
    struct arena *arena = ctx->arena;
    struct source source = source_of_entry(arena, folder, entry);
    struct cp_args one = {.makedirs = true};
    if (args->dest && *args->dest) /* The folder's own name is part of the copy. */
        one.dest = tree_join(arena, args->dest,
                             entry->path + (tree_basename(folder->path) - folder->path));
    if (!entry->is_folder)
        return fetch(ctx, &one, &source, NULL, err);
    const char *path = one.dest ? one.dest : cache_path(ctx, "files", &source);
    return tree_make_folders(path, one.dest ? ATTRS_ANY : ATTRS_PRIVATE_FOLDER, err) < 0
               ? NULL
               : value_text(arena, path);
}

static struct value *cache_dir(struct function_context *ctx, const void *raw, struct error *err) {
    const struct cp_args *args = raw;
    const struct filter *filter = filter_new(ctx->arena, args->include_pat, args->exclude_pat, err);
    struct source folder;
    struct files_list list = {0};
    if (!filter || name_source(ctx, args, &folder, err) < 0 ||
        source_list(ctx, &folder, &list, err) < 0)
        return NULL;
    struct value *paths = value_list(ctx->arena);
    for (size_t i = 0; i < list.len; i++) {
        const struct files_entry *entry = &list.items[i];
        int wanted = entry->is_folder ? entry->is_empty && args->include_empty
                                      : filter_passes(filter, entry->path, err);
        struct value *path = wanted > 0 ? fetch_entry(ctx, args, &folder, entry, err) : NULL;
        if (wanted && !path)
            return NULL;
        if (path)
            value_append(paths, path);
    }
    return paths;
}

static struct value *get_dir(struct function_context *ctx, const void *raw, struct error *err) {
    struct cp_args args = *(const struct cp_args *)raw;
    args.include_empty = true;
    return render_names(ctx, &args, err) < 0 ? NULL : cache_dir(ctx, &args, err);
}

const struct function_def cp_functions[] = {
    {"cp.cache_dir", cache_dir, cache_dir_spec,
     .doc = "Copy a folder of the state tree to the cache, and list the copies."},
    {"cp.cache_file", cache_file, cache_file_spec,
     .doc = "Copy a file to the cache, and return its path there."},
    {"cp.cache_files", cache_files, cache_files_spec,
     .doc = "Copy files to the cache, and list their paths there."},
    {"cp.get_dir", get_dir, get_dir_spec,
     .doc = "Copy a folder of the state tree into a folder, and list the copies."},
    {"cp.get_file", get_file, get_file_spec,
     .doc = "Copy a file of the state tree to the machine."},
    {"cp.get_file_str", get_file_str, path_spec, .doc = "Return the content of a file or URL."},
    {"cp.get_template", get_template, get_template_spec, .doc = "Render a template into a file."},
    {"cp.get_url", get_url, get_url_spec, .doc = "Download a URL."},
    {"cp.hash_file", hash_file, path_spec, .doc = "Return the SHA-256 of a file."},
    {"cp.is_cached", is_cached, path_spec,
     .doc = "Return the path of a file in the cache, or empty text."},
    {"cp.stat_file", stat_file, stat_spec, .doc = "Return the mode of a file."},
    {0},
};
