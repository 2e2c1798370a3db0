/* Every job and note passes through here on its way into a link, by the linker's --wrap. In a
 * storm, any node may be a bad relay that drops, repeats, delays or misdirects whole messages. */
#include "topology/tests/sim_private.h"

#include <sodium.h>

__typeof__(link_send) __real_link_send, __wrap_link_send;
__typeof__(link_forward) __real_link_forward, __wrap_link_forward;
__typeof__(randombytes_buf) __wrap_randombytes_buf;

static struct sim *current;

void tamper_attach(struct sim *sim) {
    current = sim;
}

/* A secret note's bytes decide how well it compresses, and so when credit runs out. */
void __wrap_randombytes_buf(void *bytes, size_t len) {
    for (size_t i = 0; i < len; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)rng_next(&current->rng);
}

static size_t list_links(const struct host *host, bool upward, struct link *links[MAX_HOSTS]) {
    size_t count = 0;
    for (size_t i = 0; upward && i < host->core->parents.count; i++)
        if (parent_is_up(host->core->parents.all[i]))
            links[count++] = &host->core->parents.all[i]->link;
    for (struct session *session = upward ? NULL : TAILQ_FIRST(&host->core->subtree->children.all);
         session; session = TAILQ_NEXT(session, in_all))
        if (session->child)
            links[count++] = &session->link;
    return count;
}

/* It goes to the same peer if that is still connected, and now and then to any other. */
static void on_replay(const struct event *event) {
    struct host *host = event->host;
    const struct end *original = event->data;
    struct link *links[MAX_HOSTS];
    if (!host->core || !sim_is_stormy(host->sim) || host->sim->now_us < host->frozen_until_us)
        return;
    size_t count = list_links(host, original->dialer != NULL, links);
    if (count == 0)
        return;
    struct link *link = links[sim_pick(host->sim, count)];
    for (size_t i = sim_one_in(host->sim, 4) ? count : 0; i < count; i++)
        if (((struct end *)links[i]->transport)->other->host == original->other->host)
            link = links[i];
    enum message_type type =
        (enum message_type)unpack_int(&(struct unpacker){.rest = event->bytes});
    sim_trace(host, "replays a %s to %s", message_name(type),
              ((struct end *)link->transport)->other->host->address.data);
    host->sim->totals->replays++;
    __real_link_forward(link, type, event->bytes);
    link_flush(link);
}

static void observe(const struct end *end, struct str encoded, const char *verb) {
    struct message message;
    struct error err;
    int status =
        message_decode(&(struct unpacker){.rest = encoded},
                       end->dialer ? SENDER_RELAY : SENDER_PARENT, PHASE_JOINED, &message, &err);
    sim_expect(status == 0, end->host, "it sends %s", status ? err.text : "");
    if (status < 0)
        return;
    bool is_job = message.type == MESSAGE_JOB;
    sim_trace(end->host, "%s a %s %.*s> %s", verb, message_name(message.type),
              STR_ARG(is_job ? STR("") : message.note.address), end->other->host->address.data);
    if (is_job)
        jobs_check_route(end->host, end->other->host, &message);
}

bool __wrap_link_forward(struct link *link, enum message_type type, struct str encoded) {
    if (type != MESSAGE_JOB && !message_is_note(type))
        return __real_link_forward(link, type, encoded);
    struct end *end = (struct end *)link->transport;
    struct sim *sim = current;
    bool tampers = sim_is_stormy(sim) && sim_pick(sim, 100) < sim->tamper_percent;
    bool drops = tampers && sim_one_in(sim, 2);
    observe(end, encoded, drops ? "drops" : "sends");
    for (size_t copies = tampers ? sim_pick(sim, 3) : 0; copies > 0; copies--)
        sim_after(sim_span(sim, 20 * SECOND),
                  (struct event){on_replay, end->host, end, arena_str(sim->arena, encoded),
                                 .outlives_daemon = true});
    return drops || __real_link_forward(link, type, encoded);
}

bool __wrap_link_send(struct link *link, const struct message *message) {
    if (message->type != MESSAGE_JOB)
        return __real_link_send(link, message);
    CLEANUP(buf_free) struct buf encoded = {0};
    message_encode(&encoded, message);
    return __wrap_link_forward(link, message->type, buf_str(&encoded));
}
