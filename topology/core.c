#include "topology/core.h"

#include <stdlib.h>
#include <sys/param.h>

static void on_key_changed(void *data, struct child *child) {
    struct core *core = data;
    if (child->state != KEY_ACCEPTED && child->session)
        children_end(&core->subtree->children, child->session, "its key is no longer accepted");
    core->host.key_changed(core->host.data, child);
}

struct core *core_new(const struct identity *identity, struct str address, struct policy policy,
                      struct core_host host, uint64_t seed) {
    struct core *core = xcalloc(1, sizeof *core);
    core->host = host;
    core->self = (struct self){.identity = identity,
                               .address = address,
                               .id = lineage_id(buf_str(&identity->lineage)),
                               .policy = policy,
                               .rng = {seed}};
    core->self.instance = 1 + (int64_t)rng_below(&core->self.rng, UINT32_MAX);
    struct subtree *subtree = NULL;
    if (address_is_relay(address)) {
        core->subtree = subtree = xmalloc(sizeof *subtree);
        roster_init(&subtree->roster, &core->self);
        keyring_init(&subtree->keyring, &subtree->roster, on_key_changed, core);
        children_init(&subtree->children, &subtree->keyring);
        ledger_init(&subtree->ledger, &subtree->children, host.ledger);
    }
    parents_init(&core->parents, &core->self, subtree ? &subtree->roster : NULL, host.trust);
    core->parents.children = subtree ? &subtree->children : NULL;
    executor_init(&core->executor, &core->parents, host.executor);
    return core;
}

void core_free(struct core *core) {
    if (!core)
        return;
    executor_free(&core->executor);
    parents_free(&core->parents);
    if (core->subtree) {
        ledger_free(&core->subtree->ledger);
        children_free(&core->subtree->children);
        keyring_free(&core->subtree->keyring);
        roster_free(&core->subtree->roster);
        free(core->subtree);
    }
    link_pool_free(&core->self.pool);
    free(core);
}

void core_set_time(struct core *core, int64_t monotonic_us, int64_t wall_us) {
    core->self.now_us = monotonic_us;
    core->self.now_ms = monotonic_us / 1000;
    core->self.wall_us = wall_us;
}

/* NULL for a message that is part of a job. */
static const struct content_host *host_of(const struct core *core, enum message_type type) {
    if (message_is_report(type))
        return &core->self.reports;
    return message_is_content(type) ? &core->self.content : NULL;
}

static void route_up(void *data, struct node *from, const struct message *note) {
    struct core *core = data;
    const struct content_host *content = host_of(core, note->type);
    if (note->note.issuer != core->self.id)
        parents_send_note(&core->parents, note->note.issuer, note->type, note->raw);
    else if (!content)
        ledger_receive(&core->subtree->ledger, from, note);
    else if (content->data)
        content->from_child(content->data, NULL, from, note);
}

void core_from_child(struct core *core, struct session *session, struct str frame) {
    children_receive(&core->subtree->children, session, frame, route_up, core);
}

/* Children must hear of a new ancestor before anything that it issued. */
static void spread_ancestors(struct core *core) {
    if (!core->parents.changed)
        return;
    core->parents.changed = false;
    executor_retry_now(&core->executor);
    if (core->self.content.data)
        core->self.content.ancestors_changed(core->self.content.data);
    if (core->self.reports.data)
        core->self.reports.ancestors_changed(core->self.reports.data);
    if (core->subtree) {
        CLEANUP(buf_free) struct buf list = {0};
        parents_list_ancestors(&core->parents, &list);
        children_set_ancestors(&core->subtree->children, buf_str(&list));
    }
}

static void route_job(struct core *core, struct ancestor *issuer, const struct message *job) {
    struct subtree *subtree = core->subtree;
    for (struct unpacker in = {.rest = job->job.addresses}; unpack_more(&in);) {
        struct str address = unpack_str(&in);
        const struct node *target;
        if (str_equal(address, core->self.address))
            executor_receive(&core->executor, issuer, job);
        else if ((target = roster_find(&subtree->roster, address)))
            children_add_target(&subtree->children, job, target, job->job.attempt);
    }
    children_finish_job(&subtree->children, job);
}

/* A link that only fetches content has no executor, and must say nothing of the node's jobs. */
static void take_order(struct core *core, struct ancestor *issuer, const struct message *order) {
    const struct content_host *content = host_of(core, order->type);
    if (content && content->data)
        content->from_parent(content->data, issuer, order);
    else if (!content && core->host.executor.start)
        executor_receive(&core->executor, issuer, order);
}

static void route_down(void *data, struct ancestor *issuer, const struct message *order) {
    struct core *core = data;
    const struct node *target;
    spread_ancestors(core);
    if (core->subtree && order->type == MESSAGE_JOB)
        route_job(core, issuer, order);
    else if (order->type == MESSAGE_JOB || str_equal(order->note.address, core->self.address))
        take_order(core, issuer, order);
    else if (core->subtree && (target = roster_find(&core->subtree->roster, order->note.address)))
        children_send_note(&core->subtree->children, target, order->type, order->note.attempt,
                           order->raw);
}

void core_from_parent(struct core *core, struct parent *parent, struct str frame) {
    parents_receive(&core->parents, parent, frame, route_down, core);
}

int64_t core_settle(struct core *core) {
    struct subtree *subtree = core->subtree;
    uint64_t epoch;
    do { /* A link that breaks while it is flushed is news for the other parts. */
        parents_tick(&core->parents);
        spread_ancestors(core);
        executor_tick(&core->executor);
        if (subtree) {
            children_tick(&subtree->children);
            ledger_tick(&subtree->ledger);
            ledger_flush(&subtree->ledger);
        }
        epoch = subtree ? subtree->roster.epoch : 0;
        if (subtree)
            children_flush(&subtree->children);
        parents_flush(&core->parents);
    } while (core->parents.changed || (subtree && epoch != subtree->roster.epoch));

    int64_t wake_ms = parents_wake_ms(&core->parents);
    wake_ms = MIN(wake_ms, core->executor.wake_ms);
    return subtree ? MIN(wake_ms, MIN(subtree->children.wake_ms, subtree->ledger.wake_ms))
                   : wake_ms;
}
