#include "api/events.h"

#include "base/json.h"

#include <ctype.h>

static const char *name_feed(struct api_call *call, const struct value *tags, bool hears_all) {
    CLEANUP(buf_free) struct buf name = {0};
    json_add(&name, tags, NULL);
    if (!hears_all) {
        json_add_str(&name, str_of(call->login.eauth), NULL);
        buf_printf(&name, " %zu %s ", strlen(call->login.user), call->login.user);
        json_add(&name, call->login.groups, NULL);
    }
    return arena_str(call->arena, buf_str(&name)).data;
}

/* Each listener asks the master for itself, even if it then shares another's feed. */
int events_get(struct api_call *call) {
    struct session *session = &call->session;
    struct value *request = master_request(session, "listen");
    struct value *given = value_get(call->query, "tag"), *tags = given;
    if (!value_is(given, VALUE_LIST))
        value_append(tags = value_list(call->arena), given ?: value_text(call->arena, "*"));
    value_set(request, "tags", tags);
    struct client_event first;
    if (client_send(session->client, request, &call->err) < 0 ||
        client_next(session->client, call->arena, &first, &call->err) < 0)
        return -1;
    call->feed = name_feed(call, tags, flag_of(first.value, "hears_all"));
    value_set_text(call->reply_headers, "X-Accel-Buffering", "no"); /* For nginx in front. */
    return api_reply_bytes(call, "text/event-stream", STR(""));
}

/* Reactor files expect names such as X-Github-Event. Whoever hears the event must not get the
 * caller's login with it. */
static struct value *headers_to_pass_on(struct api_call *call) {
    static const char *const secret[] = {"authorization", "cookie", "proxy-authorization",
                                         "x-auth-token"};
    struct value *headers = value_map(call->arena);
    for (size_t i = 0; i < call->headers->map.len; i++) {
        const struct value_entry *header = &call->headers->map.entries[i];
        char *name = arena_printf(call->arena, "%s", header->key->str.data);
        bool is_secret = false;
        for (size_t j = 0; j < COUNT_OF(secret); j++)
            is_secret |= strcmp(name, secret[j]) == 0;
        for (char *c = name; *c; c++)
            if (c == name || c[-1] == '-')
                *c = (char)toupper((unsigned char)*c);
        if (!is_secret)
            value_set(headers, name, header->value);
    }
    value_set_text(headers, "Remote-Addr", call->peer);
    return headers;
}

int hook_post(struct api_call *call) {
    struct arena *arena = call->arena;
    struct value *request = master_request(&call->session, "fire");
    struct value *data = value_map(arena), *reply = value_map(arena);
    value_set_str(data, "body", call->raw_body);
    value_set(data, "post", value_truthy(call->body) ? call->body : value_map(arena));
    value_set(data, "headers", headers_to_pass_on(call));
    value_set_text(data, "user", call->login.user);
    value_set(request, "tag",
              value_printf(arena, "salt/netapi/hook%s%s", *call->rest ? "/" : "", call->rest));
    value_set(request, "data", data);
    if (!master_call(&call->session, request))
        return -1;
    value_set_bool(reply, "success", true);
    return api_reply(call, reply);
}
