/* Where content comes from: salt://, file://, an absolute path, or http(s):// and ftp://.
 *
 * A source that is not there fails with code ENOENT, and no other failure has that code. A download
 * goes to the agent's cache, where one with a known hash is found again without the network. */
#pragma once
#include "agent/function.h"
#include "base/digest.h"
#include "render/files.h"

#include <sys/types.h>

/* A zeroed one refuses to download, for want of a hash. */
struct source_options {
    /* "HEX", "sha256=HEX", or the source of a file of sums. A list has one for each source. */
    struct value *source_hash;
    const char *source_hash_name; /* Whose line to take from a file of sums. */
    const char *saltenv;          /* NULL for the running state's. */
    bool skip_verify;             /* Download without a hash. */
    struct value *verify_ssl;     /* NULL means true. */
    const char *destination;      /* Another name to look for in a file of sums. No keyword. */
};

/* For ARG_INCLUDE: keywords for the fields. */
extern const struct arg_spec source_options_spec[];

enum source_kind {
    SOURCE_SALT,
    SOURCE_LOCAL,
    SOURCE_REMOTE
};

struct source {
    enum source_kind kind;
    const char *url;  /* As given, less any password: fit for messages. */
    const char *path; /* In `env`, or on this machine, or the whole URL. */
    const char *env;
    /* What the content must hash to. Empty for none, as when `source_hash` does not apply. */
    enum digest_type hash_type;
    char hash[DIGEST_HEX_SIZE];

    /* Private. */
    struct source_options options;
    const char *download;
    uint64_t size;
    bool hash_known;
};

/* Takes one URL, or the first that exists of a list, whose members may be maps {URL: hash}. A lone
 * one is not looked for until it is used. `options` may be NULL. */
int source_find(struct function_context *ctx, const struct value *sources,
                const struct source_options *options, struct source *source, struct error *err);
/* The same for a lone URL. */
int source_named(struct function_context *ctx, const char *url,
                 const struct source_options *options, struct source *source, struct error *err);
/* Fills `hash` from `source_hash` if there is one, without fetching the content itself. */
int source_learn_hash(struct function_context *ctx, struct source *source, struct error *err);

/* Fetches the content if need be, and checks its hash. Returns a descriptor at offset 0, which the
 * caller closes. `*location`, if wanted, is the content's name on this machine: do not change it.
 */
int source_open(struct function_context *ctx, struct source *source, const char **location,
                struct error *err);
/* The whole content, terminated, in the job's arena. With an `engine` it is rendered, and sees the
 * map `variables`, which may be NULL. */
int source_text(struct function_context *ctx, struct source *source, const char *engine,
                const struct value *variables, struct str *text, struct error *err);
/* Whether the `size` bytes in `fd` are the source's content: 1, 0 or -1. Where a hash can tell,
 * nothing is transferred. The offset of `fd` is left anywhere. */
int source_matches(struct function_context *ctx, struct source *source, int fd, uint64_t size,
                   struct error *err);
/* Transfers nothing of a salt:// source. */
int source_sha256(struct function_context *ctx, struct source *source, char hex[DIGEST_HEX_SIZE],
                  struct error *err);
/* Fills the zeroed `list` as files_list does for a salt:// `folder`, whose path it normalises. */
int source_list(struct function_context *ctx, struct source *folder, struct files_list *list,
                struct error *err);
struct source source_of_entry(struct arena *arena, const struct source *folder,
                              const struct files_entry *entry);
/* The permission bits that a salt:// or local source has, or -1. */
int source_mode(struct function_context *ctx, struct source *source, struct error *err);
/* Where a remote source is, or would be, in the cache. */
RETURNS_NONNULL const char *source_cache_path(struct function_context *ctx,
                                              const struct source *source);
/* Removes what was downloaded from the cache. */
void source_forget(struct source *source);
