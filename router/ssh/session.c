#include "router/ssh/session.h"

#include "base/pack.h"
#include "router/ssh/launch.h"
#include "router/ssh/supply.h"
#include "router/ssh/wire.h"

#include <errno.h>

struct ssh_session {
    struct arena *arena;
    struct launch launch;
    const char *name;
    const struct value *grains;
};

static struct value *order_of(struct arena *arena, const char *op) {
    struct value *order = value_map(arena);
    value_set_text(order, "op", op);
    return order;
}

/* Answers the worker's questions until it has carried out the order. Its refusal is EINVAL. */
static struct value *carry_out(const struct ssh_session *session, struct arena *arena,
                               const struct value *order, const struct supply *supply,
                               struct error *err) {
    int fd = session->launch.fd;
    CLEANUP(buf_free) struct buf frame = {0};
    int kind = wire_send(fd, LOCAL_REQUEST, order, err);
    while (kind >= 0 && (kind = wire_receive(fd, &frame, err)) == LOCAL_REQUEST)
        kind = supply_answer(supply ?: &(struct supply){.fd = fd}, buf_str(&frame), err);
    if (kind == LOCAL_END)
        return unpack_value(arena, buf_str(&frame), err);
    if (kind == LOCAL_REFUSAL)
        error_set_code(err, EINVAL, "%s", buf_text(&frame));
    else if (kind >= 0)
        error_set_code(err, EPROTO, "the worker sent a frame of an unknown kind");
    else
        launch_explain(&session->launch, err);
    return NULL;
}

static struct value *settings_of(struct arena *arena, const struct ssh_target *target) {
    struct value *settings =
        target->settings ? value_copy(arena, target->settings) : value_map(arena);
    value_set_text(settings, "id", target->name);
    return settings;
}

static int greet(struct ssh_session *session, const struct ssh_target *target, struct error *err) {
    struct value *order = order_of(session->arena, "start");
    value_set(order, "settings", settings_of(session->arena, target));
    if (session->grains)
        value_set(order, "grains", value_copy(session->arena, session->grains));
    const struct value *grains = carry_out(session, session->arena, order, NULL, err);
    if (!grains)
        return error_wrap(err, "starting the worker");
    session->grains = session->grains ?: grains;
    launch_limit_silence(&session->launch, 0);
    return session->grains->type == VALUE_MAP ? 0 : error_set(err, "the grains are malformed");
}

static int start(struct ssh_session *session, const struct ssh_target *target, struct error *err) {
    if (launch_start(&session->launch, session->arena, target, err) < 0)
        return -1;
    if (greet(session, target, err) == 0)
        return 0;
    if (session->launch.uploaded || target->renews_worker || err->code == EINVAL ||
        err->code == ETIMEDOUT)
        return -1;
    struct ssh_target afresh = *target; /* A power cut may have damaged the host's copy. */
    afresh.renews_worker = true;
    launch_end(&session->launch);
    return start(session, &afresh, err);
}

struct ssh_session *ssh_session_new(const struct ssh_target *target, const struct value *grains,
                                    struct error *err) {
    struct arena *arena = arena_new();
    struct ssh_session *session = arena_alloc(arena, sizeof *session);
    *session =
        (struct ssh_session){arena, LAUNCH_NONE, arena_printf(arena, "%s", target->name), grains};
    if (start(session, target, err) == 0)
        return session;
    ssh_session_free(session);
    return NULL;
}

void ssh_session_free(struct ssh_session *session) {
    if (!session)
        return;
    launch_end(&session->launch);
    arena_free(session->arena);
}

const struct value *ssh_session_grains(const struct ssh_session *session) {
    return session->grains;
}

int ssh_session_fd(const struct ssh_session *session) {
    return session->launch.fd;
}

static int take_result(struct arena *arena, const struct value *reply,
                       struct function_result *result, struct error *err) {
    if (!reply && err->code == EINVAL) {
        *result = (struct function_result){value_printf(arena, "ERROR: %s", err->text), 1,
                                           .outcome = FUNCTION_FAILED};
        return 0;
    }
    if (!reply)
        return -1;
    struct value *value = value_get(reply, "value");
    int64_t outcome = value_get_int(reply, "outcome", -1),
            code = value_get_int(reply, "retcode", 1);
    if (!value || outcome < FUNCTION_RETURNED || outcome > FUNCTION_FAILED || code != (int)code ||
        (outcome != FUNCTION_RETURNED && value->type != VALUE_STR))
        return error_set(err, "the worker's result is malformed");
    *result =
        (struct function_result){value, (int)code, value_truthy(value_get(reply, "grains_changed")),
                                 (enum function_outcome)outcome};
    return 0;
}

int ssh_session_run(struct ssh_session *session, struct arena *arena, const struct value *call,
                    const struct content_source *source, const struct conf *deputy,
                    struct function_result *result, struct error *err) {
    struct value *order = order_of(arena, "run");
    value_set(order, "call", (struct value *)call);
    struct supply supply = {session->launch.fd, source, deputy, session->name, session->grains};
    return take_result(arena, carry_out(session, arena, order, &supply, err), result, err);
}

int ssh_session_read(struct ssh_session *session, struct arena *arena, struct str packed_call,
                     const struct value *grains, int64_t timeout_ms, struct function_result *result,
                     struct error *err) {
    struct value *order = order_of(arena, "read");
    value_set_str(order, "call", packed_call);
    value_set(order, "grains", (struct value *)grains);
    launch_limit_silence(&session->launch, timeout_ms);
    const struct value *reply = carry_out(session, arena, order, NULL, err);
    launch_limit_silence(&session->launch, 0);
    return take_result(arena, reply, result, err);
}

struct value *ssh_session_task(struct ssh_session *session, struct arena *arena,
                               const struct value *request, struct error *err) {
    struct value *order = order_of(arena, "task");
    value_set(order, "call", (struct value *)request);
    struct value *result = carry_out(session, arena, order, NULL, err);
    if (!result || result->type == VALUE_MAP)
        return result;
    error_set(err, "the worker's result is malformed");
    return NULL;
}

int ssh_session_wipe(struct ssh_session *session, struct error *err) {
    return carry_out(session, session->arena, order_of(session->arena, "wipe"), NULL, err) ? 0 : -1;
}
