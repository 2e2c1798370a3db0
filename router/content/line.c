#include "router/content/line.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>

enum {
    AGENT_WAIT_MS = 60 * 1000,
    PAUSE_MS = 100, /* Also lets a starting agent take the lock that a stand-in has left. */
};

void line_close(struct line *line) {
    client_free(line->client);
    line->client = NULL;
    line->sent = NULL;
}

static struct client *connect_to_agent(const struct line *line, struct error *err) {
    struct client *client = client_new(line->conf, CLIENT_RUNNING_MASTER, err);
    if (client || !line->stand_in || err->code != ECONNREFUSED)
        return client;
    stand_in_stop(line->stand_in);
    return stand_in_start(line->stand_in, line->conf, err) < 0
               ? NULL
               : client_new(line->conf, CLIENT_RUNNING_MASTER, err);
}

static int send_request(struct line *line, const struct value *request, struct error *err) {
    if (line->sent && value_equal(line->sent, request))
        return 0;
    if (line->sent)
        line_close(line);
    if (!line->client)
        line->client = connect_to_agent(line, err);
    if (!line->client || client_send(line->client, request, err) < 0)
        return -1;
    line->sent = request;
    return 0;
}

void line_send_ahead(struct line *line, const struct value *request) {
    struct error ignored;
    if (send_request(line, request, &ignored) < 0)
        line_close(line);
}

static struct value *read_reply(struct line *line, struct arena *arena, struct error *err) {
    struct value *item = value_null(arena);
    line->sent = NULL;
    for (struct client_event event = {0}; event.kind != CLIENT_END;) {
        if (client_next(line->client, arena, &event, err) < 0 && err->code != EINTR)
            return NULL;
        item = event.value ?: item;
    }
    return item;
}

struct value *line_call(struct line *line, struct arena *arena, const struct value *request,
                        struct error *err) {
    for (int64_t deadline_ms = 0;; poll(NULL, 0, PAUSE_MS)) {
        struct value *item =
            send_request(line, request, err) < 0 ? NULL : read_reply(line, arena, err);
        if (item)
            return item;
        line_close(line);
        if (err->code != ECONNRESET && err->code != ECONNREFUSED && err->code != EWOULDBLOCK)
            return NULL;
        if (!deadline_ms || err->code == ECONNRESET)
            deadline_ms = clock_monotonic_ms() + AGENT_WAIT_MS;
        if (clock_monotonic_ms() > deadline_ms)
            return NULL;
    }
}
