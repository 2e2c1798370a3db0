/* A user's authorized_keys file. Lines about other keys, and comments, stay as they are.
 *
 * Unless only root could have laid out its path, the file is read and written with the user's own
 * rights. So no link of theirs leads anywhere that they could not go themselves. */
#pragma once
#include "agent/system/textfile.h"

struct ssh_key {
    const char *options, *type, *blob, *comment; /* Any may be empty, but not `blob`. */
};

/* Arguments that describe one key, or a file of them. */
struct ssh_key_args {
    const char *user, *key, *enc, *comment, *config, *source;
    struct arg_texts options;
};

/* The rows that every table for that struct ends with. */
extern const struct arg_spec ssh_key_details_spec[];

struct ssh_keys {
    struct function_context *ctx;
    const char *user;
    uid_t uid;
    gid_t gid;
    const char *home;
    struct textfile file;
    bool edited;
};

/* `config` may hold %u, %h and %%, and starts from the home folder unless it is absolute. An
 * unknown user fails with code ENOENT. */
int ssh_keys_load(struct function_context *ctx, const char *user, const char *config,
                  struct ssh_keys *keys, struct error *err);
/* Writes the file if it was edited, and makes its folder if need be. */
int ssh_keys_store(const struct ssh_keys *keys, struct error *err);
/* A map from each key to {enc, comment, options, fingerprint}. */
RETURNS_NONNULL struct value *ssh_keys_list(const struct ssh_keys *keys);

/* From least to most of a change. */
enum ssh_key_change {
    SSH_KEY_UNCHANGED,
    SSH_KEY_ADDED,
    SSH_KEY_REPLACED,
    SSH_KEY_REMOVED,
};

/* Adds or removes, in memory, the keys that `args` describes. Returns the greatest change, or -1.
 */
int ssh_keys_edit(struct ssh_keys *keys, const struct ssh_key_args *args, bool present,
                  struct error *err);
/* Removes, in memory, every key that is not a key of the map `kept`. Returns a list of those. */
RETURNS_NONNULL struct value *ssh_keys_prune(struct ssh_keys *keys, const struct value *kept);
/* The key itself, out of a text that may be a whole line. */
RETURNS_NONNULL const char *ssh_key_blob(struct arena *arena, const char *text);
