#include "router/ssh/guest.h"

#include "agent/fs/tree.h"
#include "agent/grains.h"
#include "agent/playbook/task.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/library.h"
#include "base/pack.h"
#include "router/content/blob.h"
#include "router/ssh/guest_source.h"
#include "router/ssh/wire.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct guest {
    struct arena *arena;
    struct guest_line line;
    const char *top; /* Holds the kit's folder, and one for each name that the host goes by. */
    struct conf *conf;
    const struct value *grains;
};

/* The host may have an agent too, whose files are left alone. */
static struct conf *conf_of(const struct guest *guest, struct value *settings, struct error *err) {
    char hash[DIGEST_HEX_SIZE];
    if (digest_str(DIGEST_SHA256, str_of(value_get_text(settings, "id", "")), hash, err) < 0)
        return NULL;
    const char *folder = arena_printf(guest->arena, "%s/host-%.16s", guest->top, hash);
    value_set_text(settings, "root_dir", folder);
    value_set_text(settings, "config_dir", folder);
    value_set_text(settings, "cachedir", "/cache");
    return conf_from_settings(CONF_MINION, folder, settings, err);
}

static struct value *start(struct guest *guest, struct arena *arena, const struct value *order,
                           struct error *err) {
    const struct value *given = value_get(order, "grains");
    if (!(guest->conf = conf_of(guest, value_get(order, "settings"), err)) ||
        file_make_folder(guest->conf->cachedir, 0700, err) < 0)
        return NULL;
    struct value *grains =
        given ? value_copy(guest->arena, given) : grains_collect(guest->arena, guest->conf, err);
    guest->line.conf = guest->conf;
    guest->line.known_grains = guest->grains = grains;
    return given ? value_null(arena) : grains;
}

static struct value *describe(struct arena *arena, struct function_result result) {
    struct value *reply = value_map(arena);
    value_set(reply, "value", result.value);
    value_set_int(reply, "retcode", result.retcode);
    value_set_bool(reply, "grains_changed", result.grains_changed);
    value_set_int(reply, "outcome", result.outcome);
    return reply;
}

/* These find jobs in an agent's spool. Here they would find none, and report no failure. */
static bool signals_jobs(const struct value *call) {
    const char *fun = value_get_text(call, "fun", "");
    return glob_matches("saltutil.signal_*", fun) || glob_matches("saltutil.term_*", fun) ||
           glob_matches("saltutil.kill_*", fun);
}

static struct value *run(struct guest *guest, struct arena *arena, const struct value *call,
                         struct error *err) {
    if (signals_jobs(call)) {
        error_set(err, "a job on an SSH host cannot be signalled by its id");
        return NULL;
    }
    struct function_result result = function_run_from(guest_source(arena, &guest->line),
                                                      guest->conf, guest->grains, arena, call);
    struct error ignored; /* They stay as they were. */
    if (result.grains_changed)
        guest->grains = grains_collect(guest->arena, guest->conf, &ignored) ?: guest->grains;
    return describe(arena, result);
}

static struct value *obey(struct guest *guest, struct arena *arena, const struct value *order,
                          struct error *err) {
    const struct value *op = value_get(order, "op"), *call = value_get(order, "call");
    if (!guest->grains && value_is_text(op, "start"))
        return start(guest, arena, order, err);
    if (guest->grains && value_is_text(op, "run"))
        return run(guest, arena, call, err);
    if (guest->grains && value_is_text(op, "read"))
        return describe(
            arena, function_run_read(guest->conf, value_get(order, "grains"), arena, call->str));
    if (guest->grains && value_is_text(op, "task"))
        return task_run(&(struct function_context){guest->conf, guest->grains, .arena = arena},
                        call);
    if (value_is_text(op, "wipe"))
        return tree_remove(guest->top, err) < 0 ? NULL : value_null(arena);
    error_set(err, "the worker cannot take this order");
    return NULL;
}

/* Nothing that a function prints or starts may touch the connection. */
static int take_streams(struct guest_line *line) {
    CLEANUP(closep) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    line->in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    line->out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (line->in < 0 || line->out < 0 || dup2(null, fd) < 0)
            return -1;
    return 0;
}

static void serve(struct guest *guest) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf frame = {0};
    struct error err;
    for (; wire_receive(guest->line.in, &frame, &err) == LOCAL_REQUEST; arena_reset(arena)) {
        const struct value *order = unpack_value(arena, buf_str(&frame), &err);
        if (wire_reply(guest->line.out, LOCAL_END, order ? obey(guest, arena, order, &err) : NULL,
                       &err) < 0)
            return;
    }
}

int guest_main(const char *kit_folder) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct guest guest = {arena, .line.kit_folder = kit_folder};
    const char *name = strrchr(kit_folder, '/');
    if (!name || !str_starts_with(str_of(name), STR("/worker-")) || take_streams(&guest.line) < 0) {
        log_error("'mangrove ssh-worker' is for a master to start");
        return 2;
    }
    guest.top = arena_str(arena, str_bytes(kit_folder, (size_t)(name - kit_folder))).data;
    /* A call is not left half done because its connection broke. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    prctl(PR_SET_NAME, "mangrove-worker");
    utimensat(AT_FDCWD, kit_folder, NULL, 0); /* A later upload removes those long unused. */
    library_set_supplier(guest_fetch_library, &guest.line);
    serve(&guest);
    if (guest.line.has_fetched)
        blob_sweep(guest.conf->cachedir, guest.conf->file_cache_max_bytes);
    conf_free(guest.conf);
    return 0;
}
