#include "router/events/bus.h"

#include "base/clock.h"
#include "base/glob.h"
#include "proto/event.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <time.h>

enum {
    STAMP_SECONDS_LEN = sizeof "2000-01-01T00:00:00" - 1,
    STAMP_LEN = STAMP_SECONDS_LEN + sizeof ".000000" - 1,
};

struct record {
    struct record *next;
    uint64_t number;
    size_t len;
    char *tag; /* After the bytes. */
    char bytes[];
};

struct listener {
    struct bus *bus;
    LIST_ENTRY(listener) in_bus;
    struct arena *arena;
    const struct value *globs;
    struct record *place; /* The next to look at. NULL if it has seen all, or is cut off. */
    int64_t missed;       /* Not 0 while it is cut off. */
    void (*wake)(void *data);
    void *data;
};

struct bus {
    LIST_HEAD(, listener) listeners;
    struct record *oldest, *newest;
    size_t held_bytes;
    uint64_t published;
    struct event *deliver;
    struct buf scratch;
    time_t stamp_second;
    char stamp[STAMP_LEN + 1];
};

static bool listens_for(const struct listener *listener, const char *tag) {
    for (size_t i = 0; i < listener->globs->list.len; i++)
        if (glob_matches(listener->globs->list.items[i]->str.data, tag))
            return true;
    return false;
}

bool bus_wants(const struct bus *bus, const char *tag) {
    const struct listener *listener;
    LIST_FOREACH (listener, &bus->listeners, in_bus)
        if (!listener->missed && listens_for(listener, tag))
            return true;
    return false;
}

static bool may_match_under(const char *glob, const char *prefix) {
    size_t literal = strcspn(glob, "*?["), len = strlen(prefix);
    return strncmp(glob, prefix, glob[literal] ? MIN(literal, len) : len) == 0;
}

bool bus_wants_under(const struct bus *bus, const char *prefix) {
    const struct listener *listener;
    LIST_FOREACH (listener, &bus->listeners, in_bus)
        for (size_t i = 0; !listener->missed && i < listener->globs->list.len; i++)
            if (may_match_under(listener->globs->list.items[i]->str.data, prefix))
                return true;
    return false;
}

/* The present in UTC, in Salt's form. */
static struct str stamp(struct bus *bus) {
    int64_t now_us = clock_wall_us();
    time_t second = now_us / 1000000;
    struct tm parts;
    if (second != bus->stamp_second && gmtime_r(&second, &parts))
        strftime(bus->stamp, sizeof bus->stamp, "%Y-%m-%dT%H:%M:%S.", &parts);
    bus->stamp_second = second;
    for (int at = STAMP_LEN - 1; at > STAMP_SECONDS_LEN; at--, now_us /= 10)
        bus->stamp[at] = (char)('0' + now_us % 10);
    return str_bytes(bus->stamp, STAMP_LEN);
}

static struct str pack_event(struct bus *bus, const struct bus_event *event) {
    struct buf *out = &bus->scratch;
    struct unpacker data = {.rest = event->data};
    out->len = 0;
    pack_map(out, event->cause ? 4 : 3);
    pack_str(out, STR("tag"));
    pack_str(out, str_of(event->tag));
    pack_str(out, STR("data"));
    pack_map(out, unpack_map(&data) + 1);
    buf_add(out, data.rest);
    pack_str(out, STR("_stamp"));
    pack_str(out, stamp(bus));
    pack_str(out, STR("origin"));
    pack_str(out, str_of(event->origin));
    if (event->cause) {
        pack_str(out, STR("cause"));
        pack_str(out, str_of(event->cause));
    }
    return buf_str(out);
}

static size_t record_bytes(const struct record *record) {
    return sizeof *record + record->len + strlen(record->tag);
}

static void drop_oldest(struct bus *bus) {
    struct record *record = bus->oldest;
    bus->held_bytes -= record_bytes(record);
    if (!(bus->oldest = record->next))
        bus->newest = NULL;
    free(record);
}

/* Frees what every listener has passed. */
static void trim(struct bus *bus) {
    uint64_t needed = UINT64_MAX;
    const struct listener *listener;
    LIST_FOREACH (listener, &bus->listeners, in_bus)
        if (listener->place)
            needed = MIN(needed, listener->place->number);
    while (bus->oldest && bus->oldest->number < needed)
        drop_oldest(bus);
}

static void cut_off(struct listener *listener) {
    for (const struct record *record = listener->place; record; record = record->next)
        listener->missed += listens_for(listener, record->tag);
    listener->place = NULL;
}

static void make_room(struct bus *bus) {
    for (trim(bus); bus->held_bytes > BUS_BACKLOG_MAX_BYTES; trim(bus)) {
        struct listener *listener;
        LIST_FOREACH (listener, &bus->listeners, in_bus)
            if (listener->place == bus->oldest)
                cut_off(listener);
    }
}

static struct record *append(struct bus *bus, const struct bus_event *event) {
    struct str packed = pack_event(bus, event);
    size_t tag_size = strlen(event->tag) + 1;
    struct record *record = xmalloc(sizeof *record + packed.len + tag_size);
    *record = (struct record){.number = ++bus->published, .len = packed.len};
    memcpy(record->bytes, packed.data, packed.len);
    record->tag = memcpy(record->bytes + packed.len, event->tag, tag_size);
    *(bus->newest ? &bus->newest->next : &bus->oldest) = record;
    bus->held_bytes += record_bytes(record);
    return bus->newest = record;
}

void bus_publish(struct bus *bus, const struct bus_event *event) {
    if (!bus_wants(bus, event->tag))
        return;
    struct record *record = append(bus, event);
    struct listener *listener;
    LIST_FOREACH (listener, &bus->listeners, in_bus)
        if (!listener->place && !listener->missed && listens_for(listener, record->tag))
            listener->place = record;
    if (bus->held_bytes > BUS_BACKLOG_MAX_BYTES)
        make_room(bus);
    event_active(bus->deliver, 0, 0);
}

void bus_fire(struct bus *bus, const char *tag, const struct value *data) {
    if (!bus_wants(bus, tag))
        return;
    CLEANUP(buf_free) struct buf packed = {0};
    event_pack_data(&packed, data);
    bus_publish(bus, &(struct bus_event){tag, "master", .data = buf_str(&packed)});
}

static struct str tell_of_gap(struct listener *listener) {
    CLEANUP(buf_free) struct buf data = {0};
    pack_map(&data, 1);
    pack_str(&data, STR("missed"));
    pack_int(&data, listener->missed);
    listener->missed = 0;
    return pack_event(listener->bus,
                      &(struct bus_event){"mangrove/gap", "master", .data = buf_str(&data)});
}

static void skip_unwanted(struct listener *listener) {
    while (listener->place && !listens_for(listener, listener->place->tag))
        listener->place = listener->place->next;
}

bool listener_next(struct listener *listener, struct str *packed) {
    const struct record *record = listener->place;
    if (listener->missed) {
        *packed = tell_of_gap(listener);
        return true;
    }
    if (!record)
        return false;
    *packed = str_bytes(record->bytes, record->len);
    listener->place = record->next;
    skip_unwanted(listener);
    if (!listener->place) /* For the backlog to be trimmed. */
        event_active(listener->bus->deliver, 0, 0);
    return true;
}

static void on_deliver(evutil_socket_t fd UNUSED, short what UNUSED, void *data) {
    struct bus *bus = data;
    for (struct listener *listener = LIST_FIRST(&bus->listeners), *next; listener;
         listener = next) {
        next = LIST_NEXT(listener, in_bus);
        if (listener->place || listener->missed)
            listener->wake(listener->data);
    }
    trim(bus);
}

void listener_set_globs(struct listener *listener, const struct value *globs) {
    arena_reset(listener->arena);
    listener->globs = value_copy(listener->arena, globs);
    skip_unwanted(listener);
    event_active(listener->bus->deliver, 0, 0);
}

struct listener *bus_listen(struct bus *bus, const struct value *globs, void (*wake)(void *data),
                            void *data) {
    struct listener *listener = xmalloc(sizeof *listener);
    *listener = (struct listener){bus, .arena = arena_new(), .wake = wake, .data = data};
    listener_set_globs(listener, globs);
    LIST_INSERT_HEAD(&bus->listeners, listener, in_bus);
    return listener;
}

void listener_free(struct listener *listener) {
    if (!listener)
        return;
    LIST_REMOVE(listener, in_bus);
    trim(listener->bus);
    arena_free(listener->arena);
    free(listener);
}

struct bus *bus_new(struct event_base *base) {
    struct bus *bus = xcalloc(1, sizeof *bus);
    bus->deliver = event_new(base, -1, 0, on_deliver, bus);
    return bus;
}

void bus_free(struct bus *bus) {
    event_free(bus->deliver);
    buf_free(&bus->scratch);
    free(bus);
}
