#include "router/tests/scratch.h"

#include "base/file.h"
#include "base/tests/samples.h"

#include <assert.h>
#include <stdlib.h>

static struct arena *arena;
static const char *folder;
static struct conf *conf;

static void remove_folder(void) {
    arena_free(arena);
}

void scratch_empty_cache(void) {
    sample_remove_folder((char *)conf->cachedir);
}

void scratch_write(const char *path, const char *text) {
    CLEANUP(freep) char *full = xasprintf("%s/%s", folder, path);
    struct error err;
    if (file_make_parents(full, 0700, &err) < 0 || file_replace(full, str_of(text), 0600, &err) < 0)
        abort();
}

const struct conf *scratch_conf(enum conf_kind kind, const char *settings) {
    arena = arena_new();
    folder = sample_folder(arena);
    atexit(remove_folder);
    CLEANUP(buf_free) struct buf text = {0};
    buf_printf(&text, "root_dir: %s\nlog_level_logfile: quiet\n", folder);
    for (const char *at = settings; *at; at++)
        buf_add(&text, *at == '@' ? str_of(folder) : str_bytes(at, 1));
    scratch_write(kind == CONF_MASTER ? "master" : "minion", buf_text(&text));
    struct error err;
    log_to_console(LOG_LEVEL_QUIET);
    conf = conf_load(kind, folder, &err);
    assert(conf && str_starts_with(str_of(conf->cachedir), str_of(folder)));
    return conf;
}
