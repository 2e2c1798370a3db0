/* A master's two stores, as router/job_store.c and router/roster_store.c keep them. They commit
 * independently, and a crash loses whatever they have not. */
#include "topology/tests/sim_private.h"

struct write {
    enum {
        WRITE_JOB,
        WRITE_ROW,
        WRITE_JOB_CLOSED,
        WRITE_KEY,
        WRITE_KEY_DELETED,
        WRITE_NODE,
    } kind;
    struct sim_job *job;
    struct str row;
    size_t index; /* Of the row, or of the host that the key or node is. */
    struct saved_node node;
};

static void commit_row(struct sim_job *job, const struct write *write) {
    struct host *issuer = job->issuer;
    sim_expect(write->index == job->row_count, issuer, "a row of job %d is out of order",
               (int)job->spec.jid);
    job->stored_rows = arena_grow(issuer->sim->arena, job->stored_rows, job->row_count,
                                  &job->row_cap, sizeof *job->stored_rows);
    job->stored_rows[job->row_count++] = write->row;
    jobs_check_stored(job, write->row);
}

static void commit_node(struct saved_node *saved, struct saved_node update) {
    if (update.routes.len && !update.card.signature.len)
        update.card = saved->card;
    *saved = update;
}

static void commit(struct host *host, struct store *store, size_t count) {
    for (; store->committed < count; store->committed++) {
        const struct write *write = &store->writes[store->committed];
        if (write->kind == WRITE_ROW)
            commit_row(write->job, write);
        else if (write->kind == WRITE_NODE)
            commit_node(&host->saved_nodes[write->index], write->node);
        else if (write->job)
            write->job->stored_open = write->kind == WRITE_JOB && !write->job->spec.pure;
        else
            host->saved_keys[write->index] = write->kind == WRITE_KEY;
    }
}

static void on_commit(const struct event *event);

static void commit_within(struct host *host, struct store *store, int64_t max_us) {
    struct sim *sim = host->sim;
    int64_t at_us = MAX(sim->now_us, host->disk_stalled_until_us) + sim_span(sim, max_us);
    if (at_us >= store->commit_us)
        return;
    store->commit_us = at_us;
    sim_after(at_us - sim->now_us, (struct event){on_commit, host, .data = store});
}

/* In a storm, a commit may leave the latest writes for the next. */
static void on_commit(const struct event *event) {
    struct host *host = event->host;
    struct store *store = event->data;
    if (event->at_us < store->commit_us)
        return;
    store->commit_us = NEVER;
    bool is_partial = sim_is_stormy(host->sim) && sim_one_in(host->sim, 4);
    if (host->sim->now_us >= host->disk_stalled_until_us) {
        size_t left = is_partial ? sim_pick(host->sim, store->len - store->committed) : 0;
        commit(host, store, store->len - left);
        if (store == &host->job_store)
            ledger_stored(&host_enter(host)->subtree->ledger, store->committed);
    }
    if (store->committed < store->len)
        commit_within(host, store, 20 * MS);
}

static uint64_t add_write(struct host *host, struct store *store, struct write write, bool urgent) {
    store->writes =
        arena_grow(host->sim->arena, store->writes, store->len, &store->cap, sizeof write);
    store->writes[store->len++] = write;
    commit_within(host, store, (urgent ? 2 : 200) * MS * (sim_is_stormy(host->sim) ? 10 : 1));
    return store->len;
}

void store_add_job(struct sim_job *job) {
    add_write(job->issuer, &job->issuer->job_store, (struct write){WRITE_JOB, .job = job}, false);
}

static uint64_t on_row(void *data, int64_t jid, int64_t index, struct str row, bool urgent) {
    struct host *host = data;
    struct write write = {WRITE_ROW, &host->sim->jobs[jid - 1], arena_str(host->sim->arena, row),
                          .index = (size_t)index};
    /* A command sees a read's rows at once, whenever they are committed. */
    return add_write(host, &host->job_store, write, urgent || write.job->in_fair_weather);
}

static void on_settled(void *host, int64_t jid) {
    sim_trace(host, "job %d is settled", (int)jid);
}

static void on_closed(void *data, int64_t jid) {
    struct host *host = data;
    add_write(host, &host->job_store,
              (struct write){WRITE_JOB_CLOSED, .job = &host->sim->jobs[jid - 1]}, false);
}

static void on_key_changed(void *data, const struct child *child) {
    struct host *host = data;
    struct write write = {child->state == KEY_ACCEPTED ? WRITE_KEY : WRITE_KEY_DELETED,
                          .index = mesh_find(host->sim, child->branch.address)->index};
    add_write(host, &host->roster_store, write, false);
}

void store_attach(struct host *host, struct core_host *hooks) {
    hooks->ledger = (struct ledger_host){host, on_row, on_settled, .closed = on_closed};
    hooks->data = host;
    hooks->key_changed = on_key_changed;
    host->job_store.commit_us = host->roster_store.commit_us = NEVER;
}

void store_save_roster(struct host *host) {
    CLEANUP(buf_free) struct buf storage = {0};
    struct arena *arena = host->sim->arena;
    struct message update;
    for (struct node *node;
         (node = roster_feed_next(&host->core->subtree->roster, &host->feed, &update, &storage));
         node_release(node)) {
        const struct card *card = &update.node.card;
        struct write write = {WRITE_NODE, .index = mesh_find(host->sim, node_address(node))->index,
                              .node = {arena_str(arena, update.node.routes),
                                       .wall_ms = host->core->self.wall_us / 1000}};
        if (card->signature.len)
            write.node.card =
                (struct card){card->serial, arena_str(arena, card->version),
                              arena_str(arena, card->grains), arena_str(arena, card->signature)};
        add_write(host, &host->roster_store, write, false);
    }
}

static void load_node(struct host *host, const struct host *subject, struct saved_node *saved) {
    struct subtree *subtree = host->core->subtree;
    const struct self *self = &host->core->self;
    struct unpacker in = {.rest = saved->routes};
    int64_t saved_ms = self->now_ms - MAX(self->wall_us / 1000 - saved->wall_ms, 0);
    struct node *node = NULL;
    struct error err;
    for (struct route_record record; route_record_read(&in, &record, saved_ms);) {
        struct str first_hop = record.path.len ? path_hop(record.path, 0) : subject->address;
        struct child *via = keyring_holder(&subtree->keyring, first_hop);
        if (via)
            node = roster_restore_route(&subtree->roster, &via->branch, subject->address,
                                        &subject->identity->public_key, &record);
    }
    if (!node)
        *saved = (struct saved_node){0};
    sim_expect(!in.failed && (!node || roster_set_card(&subtree->roster, node, &saved->card, false,
                                                       &err) == 0),
               host, "its stored roster is damaged");
}

static void resume_job(struct host *host, const struct sim_job *stored) {
    struct ledger *ledger = &host->core->subtree->ledger;
    struct job *job = ledger_restore(ledger, &stored->spec);
    struct error err;
    for (size_t i = 0; i < stored->row_count; i++)
        sim_expect(ledger_replay(ledger, job, stored->stored_rows[i], &err) == 0, host,
                   "the journal of job %d is damaged", (int)stored->spec.jid);
    ledger_resume(ledger, job, (host->core->self.wall_us - stored->wall_us) / 1000);
}

void store_load(struct host *host) {
    struct sim *sim = host->sim;
    struct subtree *subtree = host->core->subtree;
    struct child *child;
    for (const struct host *other = sim->hosts; other < sim->hosts + sim->host_count; other++)
        if (host->saved_keys[other->index])
            keyring_restore(&subtree->keyring, other->address, &other->identity->public_key,
                            &other->identity->link_public, KEY_ACCEPTED);
    for (size_t i = 0; i < sim->host_count; i++)
        load_node(host, &sim->hosts[i], &host->saved_nodes[i]);
    TAILQ_FOREACH (child, &subtree->keyring.children, in_keyring)
        roster_branch_down(&subtree->roster, &child->branch);
    roster_feed_open(&subtree->roster, &host->feed, false);
    TAILQ_FOREACH (child, &subtree->keyring.children, in_keyring)
        keyring_ensure_route(&subtree->keyring, child);
    for (const struct sim_job *job = sim->jobs; job < sim->jobs + sim->job_count; job++)
        if (job->issuer == host && job->stored_open)
            resume_job(host, job);
}

/* Some writes may have reached the disk with the crash too soon for the core to hear of it. */
static void close_one(struct host *host, struct store *store, bool gracefully) {
    size_t unsure = store->len - store->committed;
    size_t lost = sim_one_in(host->sim, 2) ? unsure : sim_pick(host->sim, unsure + 1);
    store->len -= gracefully ? 0 : lost;
    commit(host, store, store->len);
}

void store_close(struct host *host, bool gracefully) {
    store_save_roster(host);
    roster_feed_close(&host->core->subtree->roster, &host->feed);
    close_one(host, &host->job_store, gracefully);
    close_one(host, &host->roster_store, gracefully);
}
