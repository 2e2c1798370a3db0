#include "router/token_store.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/pack.h"
#include "proto/address.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define STEM "mangrove-token-"

enum {
    FILE_MAX_BYTES = 64 << 10
};

static char *path_new(const char *pki_dir, const char *id) {
    return xasprintf("%s/" STEM "%s", pki_dir, id);
}

int token_store_add(const char *pki_dir, const struct token *token, struct token_terms terms,
                    struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf text = {0}, stored = {0};
    CLEANUP(freep) char *path = path_new(pki_dir, token_id(token).text);
    struct value *record = value_map(arena);
    token_format(&text, token);
    value_set_str(record, "token", buf_str(&text));
    value_set_text(record, "role", terms.for_relay ? "relay" : "agent");
    value_set_text(record, "names", terms.names);
    value_set_int(record, "expires", terms.expires_s);
    pack_value(&stored, record);
    return file_replace(path, buf_str(&stored), 0600, err);
}

static struct value *load(struct arena *arena, const char *pki_dir, const char *id,
                          struct error *err) {
    CLEANUP(buf_free) struct buf stored = {0};
    CLEANUP(freep) char *path = path_new(pki_dir, id);
    if (file_read(path, FILE_MAX_BYTES, &stored, err) < 0)
        return NULL;
    struct value *record = unpack_value(arena, buf_str(&stored), err);
    if (!record)
        error_prefix(err, "reading %s", path);
    return record;
}

static bool has_expired(const struct value *record) {
    return value_get_int(record, "expires", 0) <= clock_wall_us() / 1000000;
}

static bool is_id(const char *text) {
    return strlen(text) == sizeof(struct token_id) - 1 && !text[strspn(text, "0123456789abcdef")];
}

int token_store_remove(const char *pki_dir, const char *id, struct error *err) {
    CLEANUP(closep) int folder = open(pki_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(freep) char *name = xasprintf(STEM "%s", id);
    if (is_id(id) && folder >= 0 && unlinkat(folder, name, 0) == 0 && fsync(folder) == 0)
        return 0;
    if (!is_id(id) || errno == ENOENT)
        return error_set_code(err, ENOENT, "no unused token has the id '%s'", id);
    return error_errno(err, "removing token %s from %s", id, pki_dir);
}

static int add_listed(struct value *list, const char *pki_dir, const char *id, struct error *err) {
    struct arena *arena = list->list.arena;
    struct value *record = load(arena, pki_dir, id, err);
    if (!record || (has_expired(record) && token_store_remove(pki_dir, id, err) < 0))
        return err->code == ENOENT ? 0 : -1; /* It was spent just now. */
    if (has_expired(record))
        return 0;
    value_remove(record, value_text(arena, "token"));
    value_set_text(record, "id", id);
    value_append(list, record);
    return 0;
}

static int is_token_file(const struct dirent *entry) {
    return str_starts_with(str_of(entry->d_name), STR(STEM)) && is_id(entry->d_name + strlen(STEM));
}

struct value *token_store_list(struct arena *arena, const char *pki_dir, struct error *err) {
    CLEANUP(freep) struct dirent **entries = NULL;
    struct value *list = value_list(arena);
    int count = scandir(pki_dir, &entries, is_token_file, alphasort);
    int status = count < 0 && errno != ENOENT ? error_errno(err, "reading %s", pki_dir) : 0;
    for (int i = 0; i < count; i++) {
        status = status ?: add_listed(list, pki_dir, entries[i]->d_name + strlen(STEM), err);
        free(entries[i]);
    }
    return status < 0 ? NULL : list;
}

static int check_terms(const struct value *record, struct str address, struct error *err) {
    CLEANUP(freep) char *name = str_dup(address_name(address));
    const char *names = value_get_text(record, "names", "");
    if (has_expired(record))
        return error_set(err, "it has expired");
    if (!value_is_text(value_get(record, "role"), address_role(address)))
        return error_set(err, "it is for the other role");
    return glob_matches(names, name) ? 0 : error_set(err, "it is for the names %s", names);
}

int token_store_redeem(const char *pki_dir, struct str proofs, struct str address,
                       const struct key *child, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    error_format(err, 0, "it is spent or revoked, or is another master's");
    for (size_t at = 0; at + TOKEN_PROOF_BYTES <= proofs.len; at += TOKEN_PROOF_BYTES) {
        struct str proof = str_slice(proofs, at, at + TOKEN_PROOF_BYTES);
        struct token_id id = token_proof_id(proof);
        struct token token;
        struct error unknown;
        const struct value *record = load(arena, pki_dir, id.text, &unknown);
        if (token_parse(&token, str_of(value_get_text(record, "token", "")), &unknown) == 0 &&
            token_proof_holds(proof, &token, address, child) &&
            check_terms(record, address, err) == 0)
            return token_store_remove(pki_dir, id.text, err);
    }
    return -1;
}
