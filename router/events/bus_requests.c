#include "router/events/bus_requests.h"

#include "proto/event.h"
#include "router/access/guard.h"

enum {
    /* What waits in one listener's own buffer. The rest waits in the bus's shared backlog. */
    UNSENT_MAX_BYTES = 128 << 10
};

static int send_events(struct request *request, struct error *err UNUSED) {
    struct str packed;
    while (request_unsent_bytes(request) < UNSENT_MAX_BYTES &&
           listener_next(request->state, &packed))
        if (!request->caller || guard_shows_event(request, packed))
            request_send_packed(request, packed);
    return REPLY_GOES_ON;
}

static void wake(void *request) {
    request_wake(request);
}

static void stop_listening(void *listener) {
    listener_free(listener);
}

static bool are_globs(const struct value *tags) {
    if (!value_is(tags, VALUE_LIST) || tags->list.len > BUS_MAX_GLOBS)
        return false;
    for (size_t i = 0; i < tags->list.len; i++)
        if (!value_is(tags->list.items[i], VALUE_STR) ||
            tags->list.items[i]->str.len > EVENT_TAG_MAX_BYTES)
            return false;
    return true;
}

int bus_request_listen(struct bus *bus, struct request *request, struct error *err) {
    struct value *tags = value_get(request->fields, "tags");
    if (!tags)
        value_append(tags = value_list(request->arena), value_text(request->arena, "*"));
    if (!are_globs(tags))
        return error_set(err, "tags must be a list of at most %d globs, of at most %d bytes each",
                         BUS_MAX_GLOBS, EVENT_TAG_MAX_BYTES);
    request->state = bus_listen(bus, tags, wake, request);
    arena_defer(request->arena, stop_listening, request->state);
    request->step = send_events;
    struct value *ready = value_map(request->arena);
    value_set_bool(ready, "listening", true);
    if (value_get(request->fields, "as") && request->caller && request->caller->sees_all_events)
        value_set_bool(ready, "hears_all", true);
    request_send_item(request, ready);
    return REPLY_GOES_ON;
}

/* Only a trusted process sends `as`: the API, for a hook, or a worker for a user's event.send. */
static bool may_use_masters_tag(const struct request *request, struct str tag) {
    const struct value *as = value_get(request->fields, "as");
    if (request->caller && request->caller->acl)
        return as && str_starts_with(tag, STR("salt/netapi/"));
    return !value_truthy(value_get(as, "plain_tags"));
}

static int fire(struct bus *bus, struct request *request, const struct value *event,
                struct buf *packed, struct error *err) {
    const struct value *tag = value_get(event, "tag");
    struct value *data = value_get(event, "data") ?: value_map(request->arena);
    if (!value_is(tag, VALUE_STR) || !value_is(data, VALUE_MAP))
        return error_set(err, "an event needs a tag, and its data must be a map");
    if (value_get(data, "_stamp"))
        value_remove(data, value_text(request->arena, "_stamp"));
    packed->len = 0;
    event_pack_data(packed, data);
    if (event_check(tag->str, packed->len, err) < 0)
        return -1;
    if (!may_use_masters_tag(request, tag->str) && event_check_sender(tag->str, STR("/"), err) < 0)
        return -1;
    bus_publish(bus,
                &(struct bus_event){tag->str.data, "local", guard_cause(request), buf_str(packed)});
    return 0;
}

int bus_request_fire(struct bus *bus, struct request *request, struct error *err) {
    const struct value *events = value_get(request->fields, "events");
    CLEANUP(buf_free) struct buf packed = {0};
    if (!value_is(events, VALUE_LIST))
        return fire(bus, request, request->fields, &packed, err) < 0 ? -1 : REPLY_COMPLETE;
    for (size_t i = 0; i < events->list.len; i++)
        if (fire(bus, request, events->list.items[i], &packed, err) < 0)
            return error_wrap(err, "event %zu", i + 1);
    return REPLY_COMPLETE;
}
