#include "agent/mine_file.h"

#include "base/file.h"
#include "proto/event.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static char *path_new(const struct conf *conf) {
    return xasprintf("%s/mangrove-mine", conf->cachedir);
}

int mine_file_read_packed(const struct conf *conf, struct buf *out, struct error *err) {
    CLEANUP(freep) char *path = path_new(conf);
    return file_read(path, EVENT_DATA_MAX_BYTES, out, err) < 0 && err->code != ENOENT ? -1 : 0;
}

struct value *mine_file_read(struct arena *arena, const struct conf *conf, struct error *err) {
    CLEANUP(buf_free) struct buf packed = {0};
    if (mine_file_read_packed(conf, &packed, err) < 0)
        return NULL;
    struct value *mine = unpack_value(arena, buf_str(&packed), err);
    return value_is(mine, VALUE_MAP) ? mine : value_map(arena);
}

/* The folder's owner gets the file, since root's salt-call may write for an agent that is not root.
 */
static int store(const struct conf *conf, int folder, const struct value *mine, struct error *err) {
    CLEANUP(freep) char *path = path_new(conf);
    CLEANUP(buf_free) struct buf packed = {0};
    struct stat owner;
    pack_value(&packed, mine);
    if (packed.len > EVENT_DATA_MAX_BYTES || mine->map.len > MINE_MAX_ENTRIES)
        return error_set(err, "an agent's mine holds at most %d entries and %d KiB",
                         MINE_MAX_ENTRIES, EVENT_DATA_MAX_BYTES >> 10);
    if (file_replace(path, buf_str(&packed), 0600, err) < 0)
        return -1;
    if (geteuid() == 0 &&
        (fstat(folder, &owner) < 0 || lchown(path, owner.st_uid, owner.st_gid) < 0))
        return error_errno(err, "handing over %s", path);
    return 0;
}

int mine_file_change(const struct conf *conf, const struct value *changes, bool clear,
                     struct error *err) {
    if (file_make_folder(conf->cachedir, 0700, err) < 0)
        return -1;
    CLEANUP(closep) int folder = open(conf->cachedir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
        return error_errno(err, "locking %s", conf->cachedir);
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *mine = clear ? value_map(arena) : mine_file_read(arena, conf, err);
    if (!mine)
        return -1;
    for (size_t i = 0; i < changes->map.len; i++) {
        struct value_entry entry = changes->map.entries[i];
        if (entry.value->type == VALUE_NULL)
            value_remove(mine, entry.key);
        else
            value_put(mine, entry.key, entry.value);
    }
    return store(conf, folder, mine, err);
}
