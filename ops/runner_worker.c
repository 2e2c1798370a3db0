#include "ops/runner_worker.h"

#include "agent/spawn.h"
#include "ops/runner.h"
#include "router/local_wire.h"

#include <fcntl.h>
#include <sys/prctl.h>

enum order_item {
    ORDER_FOLDER,
    ORDER_SETTINGS,
    ORDER_AS,
    ORDER_REQUEST,
    ORDER_ITEMS
};

/* If the master has gone, SIGPIPE ends this process. */
static void send_item(const struct value *item) {
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, item);
    local_send_frame(SPAWN_FIRST_FD, LOCAL_ITEM, buf_str(&packed), &(struct error){0});
}

static void send_warning(void *context UNUSED, const char *text) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *item = value_map(arena);
    value_set_text(item, "warning", text);
    send_item(item);
}

static int answer(const struct conf *conf, struct value **order, struct error *err) {
    struct session session;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    session = session_of(arena, conf, err);
    session.as = order[ORDER_AS];
    session.owner = (struct session_owner){.warn = send_warning, .lends_signals = true};
    const struct value *request = order[ORDER_REQUEST];
    session.timeout_ms = value_get_int(request, "timeout_ms", session.timeout_ms);
    struct runner_call call = {.session = &session};
    if (master_connect(&session, CLIENT_RUNNING_MASTER) < 0)
        return -1;
    struct value *result = runner_execute(
        &call, value_is_text(value_get(request, "kind"), "wheel") ? RUNNER_WHEEL : RUNNER_PLAIN,
        value_get_text(request, "fun", ""), value_get(request, "arg"), value_get(request, "kwarg"));
    if (!result)
        return -1;
    struct value *item = value_map(arena);
    value_set(item, "return", result);
    value_set_int(item, "retcode", call.retcode);
    if (call.outputter)
        value_set_text(item, "outputter", call.outputter);
    send_item(item);
    return 0;
}

int runner_worker_main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct value **order = fcntl(SPAWN_FIRST_FD, F_SETFD, FD_CLOEXEC) < 0
                               ? NULL
                               : local_receive_order(SPAWN_FIRST_FD, arena, ORDER_ITEMS);
    CLEANUP(conf_freep)
    struct conf *conf = order ? conf_from_settings(CONF_MASTER, order[ORDER_FOLDER]->str.data,
                                                   order[ORDER_SETTINGS], &err)
                              : NULL;
    if (!conf) {
        log_error("'mangrove runner-worker' is for a master to start");
        return 2;
    }
    prctl(PR_SET_NAME, "mangrove-runner");
    log_to_file(conf->log_file, conf->log_level_logfile, &err); /* It works on without a log. */
    bool failed = answer(conf, order, &err) < 0;
    return local_send_frame(SPAWN_FIRST_FD, failed ? LOCAL_REFUSAL : LOCAL_END,
                            failed ? str_of(err.text) : STR(""), &(struct error){0}) < 0;
}
