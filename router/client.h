/* The client's end of a node's local socket. docs/local-api.md lists the requests. Blocking. */
#pragma once
#include "base/pack.h"
#include "conf/conf.h"

enum client_reach {
    CLIENT_RUNNING_MASTER,
    /* If no master runs, a child process serves its stores for as long as the client lasts. */
    CLIENT_STORES,
};

enum client_event_kind {
    CLIENT_ITEM, /* `value` is one item of the reply. */
    CLIENT_ROW,  /* `row` is the next row of a job's journal: see proto/journal.h. */
    CLIENT_END,  /* The reply is complete, and another request may follow. */
};

struct client_event {
    enum client_event_kind kind;
    struct value *value;
    struct str row; /* Valid until the next call. */
};

struct client;

struct client *client_new(const struct conf *conf, enum client_reach reach, struct error *err);
void client_free(struct client *client); /* NULL is a no-op. */
DEFINE_CLEANUP(struct client, client_free)

/* `request` is a map with an `op`. */
int client_send(struct client *client, const struct value *request, struct error *err);
/* Waits for the next event. Fails with the master's own message if it refuses, which ends the
 * reply; with ECONNRESET if it goes away; and with EINTR after a signal, when it may be retried. */
int client_next(struct client *client, struct arena *arena, struct client_event *event,
                struct error *err);
/* Whether client_next would return without reading: until then, output can stay buffered. */
bool client_has_event(const struct client *client);
/* Waits for the master to say more. False if the time passed first, or a signal came. */
bool client_wait(const struct client *client, int timeout_ms);
/* For a caller that polls many clients. */
int client_fd(const struct client *client);
/* Sends a request whose reply has no rows, and returns the list of its items. */
struct value *client_call(struct client *client, struct arena *arena, const struct value *request,
                          struct error *err);
