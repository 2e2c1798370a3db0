#include "ops/session.h"

#include "base/log.h"

#include <stdlib.h>

void session_warn(struct session *session, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(session->arena, format, args);
    va_end(args);
    if (session->owner.warn)
        session->owner.warn(session->owner.context, text);
    else
        log_warning("%s", text);
}

void master_disconnect(struct session *session) {
    client_free(session->client);
    session->client = NULL;
}

static void release_client(void *session) {
    master_disconnect(session);
}

int master_connect(struct session *session, enum client_reach reach) {
    struct client *client = client_new(session->conf, reach, session->err);
    if (!client)
        return -1;
    if (!session->client)
        arena_defer(session->arena, release_client, session);
    master_disconnect(session);
    session->client = client;
    return 0;
}

struct value *master_request(struct session *session, const char *op) {
    struct value *request = value_map(session->arena);
    value_set_text(request, "op", op);
    if (session->as)
        value_set(request, "as", session->as);
    if (session->cause)
        value_set_text(request, "cause", session->cause);
    if (session->sudo_user)
        value_set_text(request, "sudo_user", session->sudo_user);
    return request;
}

struct value *master_call(struct session *session, const struct value *request) {
    return client_call(session->client, session->arena, request, session->err);
}

struct value *master_call_one(struct session *session, const struct value *request,
                              enum value_type type) {
    struct value *items = master_call(session, request);
    if (!items)
        return NULL;
    if (items->list.len == 1 && items->list.items[0]->type == type)
        return items->list.items[0];
    error_format(session->err, 0, "the master's reply to '%s' cannot be read",
                 value_get_text(request, "op", ""));
    return NULL;
}

void master_warnings(struct session *session, const struct value *reply) {
    struct items warnings = items_of(value_get(reply, "warnings"));
    for (size_t i = 0; i < warnings.len; i++)
        if (warnings.at[i]->type == VALUE_STR)
            session_warn(session, "warning: %s", warnings.at[i]->str.data);
}

static int compare_names(const void *a, const void *b) {
    return str_compare((*(struct value *const *)a)->str, (*(struct value *const *)b)->str);
}

void sort_names(struct value *list) {
    if (list->list.len > 1)
        qsort(list->list.items, list->list.len, sizeof *list->list.items, compare_names);
}
