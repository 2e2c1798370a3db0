#include "router/ssh/kit.h"

#include "base/bundle.h"
#include "base/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SELF "/proc/self/exe"
#define LOCALE "locale/C.utf8/LC_CTYPE"

enum {
    HASH_BYTES = 16,
};

static const char *const lendable[] = {"libarchive.so.13", "libcrypt.so.1", "libcrypto.so.3",
                                       "libcurl.so.4"};

static void unmap(void *data) {
    const struct str *content = data;
    munmap((void *)content->data, content->len);
}

static int add_file(struct arena *arena, struct kit *kit, const char *name, const char *path,
                    struct error *err) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    void *data = fd < 0 || fstat(fd, &info) < 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_errno(err, "reading %s", path);
    struct str *content = arena_alloc(arena, sizeof *content);
    *content = str_bytes(data, (size_t)info.st_size);
    arena_defer(arena, unmap, content);
    kit->files = arena_grow(arena, kit->files, kit->len, &kit->cap, sizeof *kit->files);
    kit->files[kit->len++] = (struct kit_file){name, *content};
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

static void seal(struct arena *arena, struct kit *kit) {
    crypto_generichash_state state;
    unsigned char hash[HASH_BYTES];
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    for (const struct kit_file *file = kit->files; file < kit->files + kit->len; file++) {
        crypto_generichash_update(&state, (const void *)file->name, strlen(file->name) + 1);
        crypto_generichash_update(&state, (const void *)file->content.data, file->content.len);
    }
    crypto_generichash_final(&state, hash, sizeof hash);
    size_t size = 2 * sizeof hash + 1;
    kit->hash = sodium_bin2hex(arena_alloc(arena, size), size, hash, sizeof hash);
}

static int assemble(struct arena *arena, struct kit *kit, const struct value *paths,
                    struct error *err) {
    *kit = (struct kit){0};
    for (size_t i = 0; i < paths->map.len; i++) {
        struct value_entry file = paths->map.entries[i];
        if (add_file(arena, kit, file.key->str.data, file.value->str.data, err) < 0)
            return -1;
    }
    seal(arena, kit);
    return 0;
}

static int gather_worker(struct arena *arena, struct kit *kit, struct error *err) {
    const char *bundle = bundle_folder();
    const char *locale = arena_printf(arena, "%s/" LOCALE, bundle ?: "/usr/lib");
    struct value *paths = trace(arena, "", err);
    if (!paths)
        return -1;
    value_set_text(paths, "mangrove", bundle ? arena_printf(arena, "%s/mangrove", bundle) : SELF);
    if (access(locale, R_OK) == 0)
        value_set_text(paths, LOCALE, locale);
    return assemble(arena, kit, paths, err);
}

const struct kit *kit_of_worker(struct error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct arena *arena;
    static struct kit kit;
    pthread_mutex_lock(&lock);
    arena = arena ?: arena_new();
    bool ready = kit.hash || gather_worker(arena, &kit, err) == 0;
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
    struct value *paths = worker ? trace(arena, library, err) : NULL;
    if (!paths)
        return -1;
    for (i = 0; i < worker->len; i++)
        value_remove(paths, value_text(arena, worker->files[i].name));
    return assemble(arena, kit, paths, err);
}
