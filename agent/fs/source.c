#include "agent/fs/source.h"

#include "agent/content.h"
#include "agent/fs/download.h"
#include "agent/fs/sums.h"
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#define OPTION(field, kind, doc) ARG(struct source_options, field, kind, doc, .keyword_only = true)

const struct arg_spec source_options_spec[] = {
    OPTION(source_hash, ARG_ANY,
           "The source's sum, as HEX or TYPE=HEX, or the URL of a file of sums."),
    OPTION(source_hash_name, ARG_TEXT, "The name to look for in a file of sums."),
    OPTION(skip_verify, ARG_BOOL, "Download without checking a sum."),
    OPTION(verify_ssl, ARG_ANY, "False accepts any certificate from an HTTPS server."),
    OPTION(saltenv, ARG_TEXT, "The environment of a salt:// source."),
    {0},
};

static bool has_scheme(const char *url, const char *scheme) {
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static const char *without_password(struct arena *arena, const char *url) {
    const char *host = strstr(url, "://");
    if (!host)
        return url;
    host += strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    return at ? arena_printf(arena, "%.*s%s", (int)(host - url), url, at + 1) : url;
}

int source_named(struct function_context *ctx, const char *url,
                 const struct source_options *options, struct source *source, struct error *err) {
    *source = (struct source){.kind = SOURCE_LOCAL, .url = url, .path = url};
    if (options)
        source->options = *options;
    source->env = content_saltenv(ctx, source->options.saltenv);
    struct str path;
    if (files_parse_url(ctx->arena, str_of(url), &path, &source->env)) {
        source->kind = SOURCE_SALT;
        source->path = arena_str(ctx->arena, path).data;
    } else if (has_scheme(url, "file:///")) {
        source->path = url + strlen("file://");
    } else if (*url != '/') {
        source->kind = SOURCE_REMOTE;
        source->url = without_password(ctx->arena, url);
        if (!has_scheme(url, "http://") && !has_scheme(url, "https://") &&
            !has_scheme(url, "ftp://"))
            return error_set_code(err, EINVAL,
                                  "the source '%s' is neither an absolute path nor a salt, file, "
                                  "http, https or ftp URL",
                                  source->url);
    }
    return 0;
}

/* Keeps the code ENOENT for the source itself. */
static int other_failure(struct error *err) {
    if (err->code == ENOENT)
        err->code = EIO;
    return -1;
}

/* From the convention of render/files.h to ours. */
static int check_found(const struct source *source, int found, struct error *err) {
    if (found == 0)
        return error_set_code(err, ENOENT, "%s was not found in the environment '%s'", source->url,
                              source->env);
    return found < 0 ? other_failure(err) : 0;
}

static int salt_info(struct function_context *ctx, const struct source *source,
                     struct files_info *info, struct error *err) {
    const struct files *files = content_files(ctx, err);
    return check_found(
        source, files ? files_info(files, source->env, str_of(source->path), info, err) : -1, err);
}

/* The last part of the path, without a query. */
static const char *file_name(struct arena *arena, const char *url) {
    return tree_basename(arena_str(arena, str_bytes(url, strcspn(url, "?#"))).data);
}

static int look_up_sum(struct function_context *ctx, const struct source *source, const char *url,
                       struct sum *sum, struct error *err) {
    const struct source_options *given = &source->options;
    struct source_options options = {
        .saltenv = given->saltenv, .skip_verify = true, .verify_ssl = given->verify_ssl};
    struct source sums;
    struct str text;
    if (source_named(ctx, url, &options, &sums, err) < 0 ||
        source_text(ctx, &sums, NULL, NULL, &text, err) < 0)
        return -1;
    const char *names[] = {given->source_hash_name, file_name(ctx->arena, source->url),
                           given->destination ? tree_basename(given->destination) : NULL};
    if (!sums_find(text, names, COUNT_OF(names), sum))
        return error_set(err, "%s has no sum for '%s'; source_hash_name gives another name",
                         sums.url, names[0] ? names[0] : names[1]);
    return 0;
}

int source_learn_hash(struct function_context *ctx, struct source *source, struct error *err) {
    const struct value *given = source->options.source_hash;
    if (source->hash_known || source->kind == SOURCE_SALT || source->options.skip_verify)
        return 0;
    if (!value_truthy(given) && source->kind == SOURCE_REMOTE)
        return error_set(err, "%s cannot be verified: give source_hash, or set skip_verify",
                         source->url);
    if (!value_truthy(given))
        return 0;
    struct str text = args_as_str(ctx->arena, given);
    struct sum sum;
    bool is_url = *text.data == '/' || strstr(text.data, "://");
    if ((is_url ? look_up_sum(ctx, source, text.data, &sum, err) : sums_parse(text, &sum, err)) <
        0) {
        error_prefix(err, "source_hash");
        return other_failure(err);
    }
    source->hash_type = sum.type;
    memcpy(source->hash, sum.hex, sizeof source->hash);
    source->hash_known = true;
    return 0;
}

static int verify(const struct source *source, int fd, struct error *err) {
    char hex[DIGEST_HEX_SIZE];
    if (!*source->hash)
        return 0;
    if (digest_whole_fd(source->hash_type, fd, hex, err) < 0)
        return error_wrap(err, "checking %s", source->url);
    if (strcmp(hex, source->hash) != 0)
        return error_set(err, "the %s checksum of %s is %s, which does not match source_hash %s",
                         digest_name(source->hash_type), source->url, hex, source->hash);
    return 0;
}

static int open_file(const char *path, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "reading the source %s", path);
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    close(fd);
    return error_set(err, "the source %s is not a regular file", path);
}

static int open_verified(const struct source *source, const char *path, struct error *err) {
    int fd = open_file(path, err);
    if (fd < 0 || verify(source, fd, err) == 0)
        return fd;
    close(fd);
    return -1;
}

const char *source_cache_path(struct function_context *ctx, const struct source *source) {
    char hex[DIGEST_HEX_SIZE];
    struct error unused; /* SHA-256 cannot fail. */
    digest_str(DIGEST_SHA256, str_of(source->path), hex, &unused);
    /* The end of the name stays, for programs that go by the extension. */
    const char *name = file_name(ctx->arena, source->url);
    size_t len = strlen(name);
    return arena_printf(ctx->arena, "%s/downloads/%.32s-%s", ctx->conf->cachedir, hex,
                        name + (len > 128 ? len - 128 : 0));
}

static int fetch(const struct source *source, const char *cached, struct error *err) {
    CLEANUP(writer_close) struct writer writer = {0};
    if (file_make_parents(cached, 0700, err) < 0 || writer_open(&writer, cached, false, err) < 0)
        return other_failure(err);
    const struct value *verify_ssl = source->options.verify_ssl;
    bool strict = !verify_ssl || value_is(verify_ssl, VALUE_NULL) || args_as_bool(verify_ssl);
    if (download(source->path, strict, writer.fd, err) < 0)
        return error_wrap(err, "downloading %s", source->url);
    if (verify(source, writer.fd, err) < 0 || writer_commit(&writer, ATTRS_PRIVATE_FILE, err) < 0)
        return other_failure(err);
    return 0;
}

static int open_remote(struct function_context *ctx, struct source *source, struct error *err) {
    if (source->download)
        return open_file(source->download, err);
    const char *cached = source_cache_path(ctx, source);
    int fd = *source->hash ? open_verified(source, cached, err) : -1;
    if (fd < 0 && fetch(source, cached, err) < 0)
        return -1;
    source->download = cached;
    return fd >= 0 ? fd : open_file(cached, err);
}

static int open_salt(struct function_context *ctx, const struct source *source,
                     const char **location, struct error *err) {
    const struct files *files = content_files(ctx, err);
    CLEANUP(buf_free) struct buf name = {0};
    int fd = -1;
    int found = files ? files_open(files, source->env, str_of(source->path), &fd, &name, err) : -1;
    if (location)
        *location = arena_str(ctx->arena, buf_str(&name)).data;
    return check_found(source, found, err) < 0 ? -1 : fd;
}

int source_open(struct function_context *ctx, struct source *source, const char **location,
                struct error *err) {
    if (source->kind == SOURCE_SALT)
        return open_salt(ctx, source, location, err);
    if (source_learn_hash(ctx, source, err) < 0)
        return -1;
    bool local = source->kind == SOURCE_LOCAL;
    int fd = local ? open_verified(source, source->path, err) : open_remote(ctx, source, err);
    if (location)
        *location = local ? source->path : source->download;
    return fd;
}

static int probe(struct function_context *ctx, struct source *source, struct error *err) {
    struct files_info info;
    if (source->kind == SOURCE_SALT)
        return salt_info(ctx, source, &info, err);
    CLEANUP(closep) int fd = source_open(ctx, source, NULL, err);
    return fd < 0 ? -1 : 0;
}

static int take_member(struct function_context *ctx, const struct value *member, size_t index,
                       const struct source_options *shared, struct source *source,
                       struct error *err) {
    struct source_options options = shared ? *shared : (struct source_options){0};
    const struct value *hashes = options.source_hash;
    if (value_is(hashes, VALUE_LIST))
        options.source_hash = index < hashes->list.len ? hashes->list.items[index] : NULL;
    if (value_is(member, VALUE_MAP) && member->map.len == 1) {
        if (value_truthy(member->map.entries[0].value))
            options.source_hash = member->map.entries[0].value;
        member = member->map.entries[0].key;
    }
    if (!value_is(member, VALUE_STR) || memchr(member->str.data, '\0', member->str.len))
        return error_set_code(err, EINVAL, "a source must be a URL or a path, not %s",
                              value_type_name(member));
    return source_named(ctx, member->str.data, &options, source, err);
}

int source_find(struct function_context *ctx, const struct value *sources,
                const struct source_options *options, struct source *source, struct error *err) {
    if (!value_is(sources, VALUE_LIST))
        return take_member(ctx, sources, 0, options, source, err);
    if (sources->list.len == 1)
        return take_member(ctx, sources->list.items[0], 0, options, source, err);
    CLEANUP(buf_free) struct buf tried = {0};
    for (size_t i = 0; i < sources->list.len; i++) {
        if (take_member(ctx, sources->list.items[i], i, options, source, err) < 0)
            return -1;
        if (probe(ctx, source, err) == 0)
            return 0;
        if (err->code != ENOENT)
            return -1;
        buf_printf(&tried, "%s%s", i ? ", " : ": ", source->url);
    }
    return error_set_code(err, ENOENT, "none of the sources was found%s", buf_text(&tried));
}

static int read_whole(struct function_context *ctx, struct source *source, struct str *text,
                      struct error *err) {
    CLEANUP(closep) int fd = source_open(ctx, source, NULL, err);
    CLEANUP(buf_free) struct buf bytes = {0};
    if (fd < 0)
        return -1;
    if (file_read_fd(fd, FILES_MAX_READ_BYTES, &bytes, err) < 0)
        return error_wrap(err, "reading %s", source->url);
    *text = arena_str(ctx->arena, buf_str(&bytes));
    return 0;
}

int source_text(struct function_context *ctx, struct source *source, const char *engine,
                const struct value *variables, struct str *text, struct error *err) {
    if (!engine)
        return read_whole(ctx, source, text, err);
    struct render_input input = {.env = source->env, .variables = variables};
    input.path = source->kind == SOURCE_REMOTE ? source->url : source->path;
    if (source->kind != SOURCE_SALT && read_whole(ctx, source, &input.text, err) < 0)
        return -1;
    return check_found(source, content_render(ctx, engine, &input, text, err), err);
}

static int has_hash(int fd, enum digest_type type, const char *wanted, struct error *err) {
    char hex[DIGEST_HEX_SIZE];
    return digest_whole_fd(type, fd, hex, err) < 0 ? -1 : strcmp(hex, wanted) == 0;
}

int source_sha256(struct function_context *ctx, struct source *source, char hex[DIGEST_HEX_SIZE],
                  struct error *err) {
    if (source->kind != SOURCE_SALT) {
        CLEANUP(closep) int fd = source_open(ctx, source, NULL, err);
        return fd < 0 ? -1 : digest_fd(DIGEST_SHA256, fd, hex, err);
    }
    struct files_info info;
    if (salt_info(ctx, source, &info, err) < 0)
        return -1;
    sodium_bin2hex(hex, DIGEST_HEX_SIZE, info.sha256, sizeof info.sha256);
    source->size = info.size;
    return 0;
}

int source_matches(struct function_context *ctx, struct source *source, int fd, uint64_t size,
                   struct error *err) {
    if (source_learn_hash(ctx, source, err) < 0)
        return -1;
    if (*source->hash)
        return has_hash(fd, source->hash_type, source->hash, err);
    char hex[DIGEST_HEX_SIZE];
    if (source_sha256(ctx, source, hex, err) < 0)
        return -1;
    return source->kind == SOURCE_SALT && source->size != size
               ? 0
               : has_hash(fd, DIGEST_SHA256, hex, err);
}

/* The list may be a master's, and what is made from it must stay inside its folder. */
static bool lies_inside(const char *folder, const char *path) {
    size_t len = strlen(folder);
    if (len && (strncmp(path, folder, len) != 0 || path[len++] != '/'))
        return false;
    for (struct str rest = str_of(path + len), part; str_next_field(&rest, '/', &part);)
        if (!part.len || str_is(part, ".") || str_is(part, ".."))
            return false;
    return path[len] && *tree_basename(path);
}

int source_list(struct function_context *ctx, struct source *folder, struct files_list *list,
                struct error *err) {
    if (folder->kind != SOURCE_SALT)
        return error_set(err, "the source %s is not a salt:// URL", folder->url);
    folder->path = tree_normalize(ctx->arena, folder->path);
    if (strcmp(folder->path, ".") == 0)
        folder->path = "";
    const struct files *files = content_files(ctx, err);
    if (!files || files_list(files, ctx->arena, folder->env, str_of(folder->path), list, err) < 0)
        return other_failure(err);
    for (size_t i = 0; i < list->len; i++)
        if (!lies_inside(folder->path, list->items[i].path))
            return error_set(err, "the list of %s holds the stray path '%s'", folder->url,
                             list->items[i].path);
    return 0;
}

struct source source_of_entry(struct arena *arena, const struct source *folder,
                              const struct files_entry *entry) {
    return (struct source){SOURCE_SALT, arena_printf(arena, "salt://%s", entry->path), entry->path,
                           .env = folder->env};
}

int source_mode(struct function_context *ctx, struct source *source, struct error *err) {
    struct files_info info;
    struct stat status;
    if (source->kind == SOURCE_SALT)
        return salt_info(ctx, source, &info, err) < 0 ? -1 : (int)info.mode;
    if (source->kind == SOURCE_REMOTE)
        return error_set(err, "%s has no mode to keep", source->url);
    if (stat(source->path, &status) < 0)
        return error_errno(err, "reading the source %s", source->path);
    return attrs_of(&status).mode;
}

void source_forget(struct source *source) {
    if (source->download)
        unlink(source->download);
    source->download = NULL;
}
