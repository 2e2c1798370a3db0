#include "router/ssh/kit.h"

#include "base/bundle.h"
#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>

#define SELF "/proc/self/exe"
#define LOCALE "locale/C.utf8/LC_CTYPE"

enum {
    FILE_MAX_BYTES = 512 << 20,
    HASH_BYTES = 16,
};

static const char *const lendable[] = {"libarchive.so.13", "libcrypt.so.1", "libcrypto.so.3",
                                       "libcurl.so.4"};

static int add_file(struct value *files, const char *name, const char *path, struct error *err) {
    CLEANUP(buf_free) struct buf content = {0};
    if (file_read(path, FILE_MAX_BYTES, &content, err) < 0)
        return -1;
    value_set_str(files, name, buf_str(&content));
    return 0;
}

/* From each name to its path, as the loader would find them for this program and `library`. Its
 * lines read "NAME => PATH (ADDRESS)". Its own has a path for a name, and often nothing more. */
static struct value *trace(struct arena *arena, const char *library, struct error *err) {
    const char *search = getenv("LD_LIBRARY_PATH");
    const char *env[] = {"LD_TRACE_LOADED_OBJECTS=1", arena_printf(arena, "LD_PRELOAD=%s", library),
                         arena_printf(arena, "LD_LIBRARY_PATH=%s", search ?: ""), NULL};
    CLEANUP(process_result_free) struct process_result result = {0};
    if (process_run(&(struct process_spec){(const char *[]){SELF, NULL}, .env = env}, &result,
                    err) < 0)
        return NULL;
    struct value *paths = value_map(arena);
    for (struct str rest = buf_str(&result.out), line; str_next_field(&rest, '\n', &line);) {
        ptrdiff_t end = str_find(line, STR(" (0x"));
        line = str_trim(str_slice(line, 0, end < 0 ? 0 : (size_t)end));
        ptrdiff_t arrow = str_find(line, STR(" => "));
        struct str path = str_slice(line, arrow < 0 ? 0 : (size_t)arrow + 4, line.len);
        if (str_starts_with(line, STR("/")))
            value_set_str(paths, "mangrove-ld", path);
        else if (arrow > 0)
            value_put(paths, value_str(arena, str_slice(line, 0, (size_t)arrow)),
                      value_str(arena, path));
    }
    if (value_get(paths, *library ? library : "mangrove-ld"))
        return paths;
    error_set(err, "the master cannot find %s", *library ? library : "its own dynamic loader");
    return NULL;
}

/* Leaves out `last`, and the names in `known`. */
static int add_traced(struct value *files, const struct value *paths, const struct value *known,
                      const char *last, struct error *err) {
    for (size_t i = 0; i < paths->map.len; i++) {
        const char *name = paths->map.entries[i].key->str.data;
        if (!value_get(known, name) && strcmp(name, last) != 0 &&
            add_file(files, name, paths->map.entries[i].value->str.data, err) < 0)
            return -1;
    }
    return 0;
}

static struct kit seal(struct arena *arena, const struct value *files) {
    crypto_generichash_state state;
    unsigned char hash[HASH_BYTES];
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    for (size_t i = 0; i < files->map.len; i++) {
        struct str name = files->map.entries[i].key->str,
                   content = files->map.entries[i].value->str;
        crypto_generichash_update(&state, (const unsigned char *)name.data, name.len + 1);
        crypto_generichash_update(&state, (const unsigned char *)content.data, content.len);
    }
    crypto_generichash_final(&state, hash, sizeof hash);
    char *hex = arena_alloc(arena, 2 * sizeof hash + 1);
    return (struct kit){files, sodium_bin2hex(hex, 2 * sizeof hash + 1, hash, sizeof hash)};
}

static int gather_worker(struct arena *arena, struct kit *kit, struct error *err) {
    const char *bundle = bundle_folder();
    struct value *files = value_map(arena), *paths = trace(arena, "", err);
    if (!paths || add_traced(files, paths, NULL, "", err) < 0 ||
        add_file(files, "mangrove", bundle ? arena_printf(arena, "%s/mangrove", bundle) : SELF,
                 err) < 0)
        return -1;
    if (add_file(files, LOCALE, arena_printf(arena, "%s/" LOCALE, bundle ?: "/usr/lib"), err) < 0 &&
        err->code != ENOENT)
        return -1;
    *kit = seal(arena, files);
    return 0;
}

const struct kit *kit_of_worker(struct error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct arena *arena;
    static struct kit kit;
    pthread_mutex_lock(&lock);
    arena = arena ?: arena_new();
    bool ready = kit.files || gather_worker(arena, &kit, err) == 0;
    if (!ready) {
        error_prefix(err, "gathering the worker's files");
        arena_reset(arena);
    }
    pthread_mutex_unlock(&lock);
    return ready ? &kit : NULL;
}

int kit_of_library(struct arena *arena, const char *library, struct kit *kit, struct error *err) {
    size_t i = 0;
    while (i < COUNT_OF(lendable) && strcmp(lendable[i], library) != 0)
        i++;
    if (i == COUNT_OF(lendable))
        return error_set(err, "%.64s is not among the libraries that hosts get", library);
    const struct kit *worker = kit_of_worker(err);
    struct value *files = value_map(arena), *paths = worker ? trace(arena, library, err) : NULL;
    if (!paths || add_traced(files, paths, worker->files, library, err) < 0 ||
        add_file(files, library, value_get_text(paths, library, ""), err) < 0)
        return -1;
    *kit = seal(arena, files);
    return 0;
}
