#include "router/content/remote_files.h"

#include "base/file.h"
#include "base/merge.h"
#include "router/content/manifest.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MAX_TRIES = 4, /* At content that keeps changing between its listing and its transfer. */
    MANIFEST_MAX_BYTES = 1 << 30,
};

struct value *remote_request(const struct remote_files *remote, const char *op) {
    struct value *request = value_map(remote->arena);
    value_set_text(request, "op", op);
    value_set_text(request, "id", remote->line.conf->id);
    if (remote->jid)
        value_set_text(request, "jid", remote->jid);
    return request;
}

/* A copy from an earlier job is read through first. The agent has checked one that it just fetched.
 */
int remote_open_blob(struct remote_files *remote, const struct blob *blob, struct error *err) {
    const char *cachedir = remote->line.conf->cachedir;
    int fd = blob_open_checked(cachedir, blob);
    if (fd >= 0)
        return fd;
    struct value *request = remote_request(remote, "blob");
    value_set(request, "blob", blob_to_value(remote->arena, blob));
    const struct value *fetched = line_call(&remote->line, remote->arena, request, err);
    if (!fetched)
        return -1;
    fd = value_truthy(fetched) ? blob_open(cachedir, blob) : -1;
    return fd >= 0 ? fd : error_set_code(err, ESTALE, "it keeps changing at its source");
}

/* Nothing here may pass for a file that is merely absent. */
static int unavailable(struct error *err) {
    err->code = err->code == ESTALE ? ESTALE : EIO;
    return -1;
}

static struct value *listing_request(const struct remote_files *remote, const char *env) {
    struct value *request = remote_request(remote, "files");
    if (env)
        value_set_text(request, "env", env);
    return request;
}

static bool is_listed(const struct remote_files *remote, const char *env) {
    return env ? value_get(remote->listing, env) : remote->names;
}

void remote_files_expect(struct remote_files *remote, const char *env) {
    if (!is_listed(remote, env))
        line_send_ahead(&remote->line, listing_request(remote, env));
}

/* What the job has already seen of an environment stands. */
static int take_listing(struct remote_files *remote, const struct value *request,
                        struct error *err) {
    struct value *listing = line_call(&remote->line, remote->arena, request, err);
    if (!listing)
        return error_wrap(err, "listing the master's files");
    if (listing->type != VALUE_MAP)
        return error_set(err, "the master's list of environments is malformed");
    if (!value_get(request, "env")) {
        remote->names = value_list(remote->arena);
        for (size_t i = 0; i < listing->map.len; i++)
            if (listing->map.entries[i].key->type == VALUE_STR)
                value_append(remote->names, listing->map.entries[i].key);
    }
    if (remote->listing)
        merge_shallow(listing, remote->listing);
    remote->listing = listing;
    return 0;
}

static int ensure_listed(struct remote_files *remote, const char *env, struct error *err) {
    if (remote->line.sent && take_listing(remote, remote->line.sent, err) < 0)
        return -1;
    return is_listed(remote, env) ? 0 : take_listing(remote, listing_request(remote, env), err);
}

static void forget(struct remote_files *remote, const char *env) {
    struct value *key = value_text(remote->arena, env);
    value_remove(remote->listing, key);
    value_remove(remote->manifests, key);
}

static int load_manifest(struct remote_files *remote, const char *env, struct manifest *manifest,
                         struct error *err) {
    if (ensure_listed(remote, env, err) < 0)
        return -1;
    const struct value *listed = value_get(remote->listing, env);
    struct blob blob;
    if (value_is(listed, VALUE_NULL))
        return 0;
    if (!blob_from_value(listed, &blob) || blob.size > MANIFEST_MAX_BYTES)
        return error_set(err, "the master gave no usable list of the environment '%s'", env);
    CLEANUP(closep) int fd = remote_open_blob(remote, &blob, err);
    CLEANUP(buf_free) struct buf bytes = {0};
    if (fd < 0 || file_read_fd(fd, MANIFEST_MAX_BYTES, &bytes, err) < 0)
        return error_wrap(err, "fetching the list of the environment '%s'", env);
    return manifest_read(remote->arena, buf_str(&bytes), blob.origin, manifest, err);
}

/* An environment that holds no files gets an empty one. */
static const struct manifest *manifest_of(struct remote_files *remote, const char *env,
                                          struct error *err) {
    if (!remote->manifests)
        remote->manifests = value_map(remote->arena);
    const struct value *known = value_get(remote->manifests, env);
    if (known)
        return known->object.data;
    struct manifest *manifest = arena_alloc(remote->arena, sizeof *manifest);
    for (int tries = 1; *env && load_manifest(remote, env, manifest, err) < 0; tries++) {
        unavailable(err);
        if (err->code != ESTALE || tries == MAX_TRIES)
            return NULL;
        forget(remote, env);
    }
    value_set(remote->manifests, env, value_object(remote->arena, NULL, manifest));
    return manifest;
}

struct value *remote_files_settings(struct remote_files *remote, const char *env,
                                    struct error *err) {
    const struct manifest *manifest = manifest_of(remote, env, err);
    for (size_t i = 0;
         manifest && !manifest->settings && remote->names && i < remote->names->list.len; i++)
        manifest = manifest_of(remote, remote->names->list.items[i]->str.data, err);
    return !manifest ? NULL : manifest->settings ?: value_map(remote->arena);
}

static struct value *remote_environments(void *data, struct arena *arena, struct error *err) {
    struct remote_files *remote = data;
    return ensure_listed(remote, NULL, err) < 0 ? NULL : value_copy(arena, remote->names);
}

static int remote_list(void *remote, struct arena *arena, const char *env, const char *folder,
                       struct files_list *list, struct error *err) {
    const struct manifest *manifest = manifest_of(remote, env, err);
    if (!manifest)
        return -1;
    const char *prefix = *folder ? arena_printf(arena, "%s/", folder) : "";
    for (size_t i = manifest_seek(manifest, prefix);
         i < manifest->len &&
         str_starts_with(str_of(manifest->entries[i].listed.path), str_of(prefix));
         i++) {
        list->items = arena_grow(arena, list->items, list->len, &list->cap, sizeof *list->items);
        list->items[list->len++] = manifest->entries[i].listed;
    }
    return 0;
}

/* Returns as files_open does. */
static int find_file(struct remote_files *remote, const char *env, const char *path,
                     const struct manifest_entry **entry, struct error *err) {
    const struct manifest *manifest = manifest_of(remote, env, err);
    if (!manifest)
        return -1;
    size_t at = manifest_seek(manifest, path);
    if (at == manifest->len)
        return 0;
    *entry = &manifest->entries[at];
    if (strcmp((*entry)->listed.path, path) != 0 || (*entry)->listed.is_folder)
        return 0;
    if ((*entry)->problem)
        return error_set_code(err, EIO, "the master cannot read salt://%s: %s", path,
                              (*entry)->problem);
    return 1;
}

static int remote_open(void *data, const char *env, const char *path, int *fd, struct buf *location,
                       struct error *err) {
    struct remote_files *remote = data;
    const struct manifest_entry *entry;
    for (int tries = 1;; tries++) {
        int found = find_file(remote, env, path, &entry, err);
        if (found <= 0)
            return found;
        if ((*fd = remote_open_blob(remote, &entry->blob, err)) >= 0)
            break;
        unavailable(err);
        if (err->code != ESTALE || tries == MAX_TRIES)
            return error_wrap(err, "fetching salt://%s", path);
        forget(remote, env);
    }
    if (location) {
        CLEANUP(freep) char *cached = blob_path_new(remote->line.conf->cachedir, &entry->blob);
        buf_add_text(location, cached);
    }
    return 1;
}

static int remote_info(void *remote, const char *env, const char *path, struct files_info *info,
                       struct error *err) {
    const struct manifest_entry *entry;
    int found = find_file(remote, env, path, &entry, err);
    if (found > 0) {
        *info = (struct files_info){(uint64_t)entry->blob.size, .mode = entry->mode};
        memcpy(info->sha256, entry->blob.hash, sizeof info->sha256);
    }
    return found;
}

const struct files_ops remote_files_ops = {remote_environments, remote_list, remote_open,
                                           remote_info};
