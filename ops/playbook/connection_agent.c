/* Tasks as jobs. The first job fetches the agent's key, and from then on tasks and results travel
 * sealed: see agent/playbook/seal.h. A task too large for one job goes ahead in pieces. */
#include "ops/playbook/connection.h"

#include "agent/playbook/seal.h"
#include "ops/job.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PIECE_BYTES = 960 << 10,
    UPLOAD_ID_BYTES = 16,
};

enum errand {
    ERRAND_KEY,
    ERRAND_PIECE,
    ERRAND_TASK
};

struct agent {
    struct connection connection;
    struct session *master;
    char *name, *module;
    struct seal_keys keys;
    struct seal seal;
    bool has_seal;

    struct buf task; /* Packed, and sealed once that can be done. */
    size_t sent;
    char upload[2 * UPLOAD_ID_BYTES + 1];

    /* The job in flight. It has a socket of its own, which is closed between tasks. */
    enum errand errand;
    struct arena *arena;
    struct client *client;
    struct outcome_reader reader;
    struct outcome outcome;
    const char *jid;
};

static void keep_outcome(void *visitor, const struct outcome *outcome) {
    struct agent *agent = visitor;
    agent->outcome = *outcome;
    agent->outcome.name = str_of(agent->name);
    agent->outcome.reason = arena_str(agent->arena, outcome->reason);
}

static void add_next_bytes(struct agent *agent, struct value *kwarg) {
    size_t end = agent->errand == ERRAND_PIECE ? agent->sent + PIECE_BYTES : agent->task.len;
    if (agent->errand == ERRAND_PIECE || agent->sent)
        value_set_text(kwarg, "upload", agent->upload);
    if (agent->errand == ERRAND_TASK) {
        value_set_text(kwarg, "module", agent->module);
        value_set(kwarg, "key", seal_public_key(agent->arena, &agent->keys));
    }
    value_set_str(kwarg, "sealed", str_slice(buf_str(&agent->task), agent->sent, end));
    agent->sent = end;
}

static int publish_next(struct agent *agent, struct error *err) {
    static const char *const functions[] = {"playbook.key", "playbook.stage", "playbook.task"};
    outcomes_free(&agent->reader);
    arena_reset(agent->arena);
    agent->reader = (struct outcome_reader){keep_outcome, agent, .keep = agent->arena};
    agent->outcome =
        (struct outcome){.kind = JOURNAL_NOT_DELIVERED, .reason = STR("it has left the roster")};
    agent->jid = "";
    agent->errand = !agent->has_seal                              ? ERRAND_KEY
                    : agent->task.len - agent->sent > PIECE_BYTES ? ERRAND_PIECE
                                                                  : ERRAND_TASK;
    struct session session = *agent->master;
    session.arena = agent->arena;
    struct value *request = job_request_to(&session, agent->name, functions[agent->errand]);
    if (agent->errand != ERRAND_KEY)
        add_next_bytes(agent, value_get(request, "kwarg"));
    if (!agent->client && !(agent->client = client_new(session.conf, CLIENT_RUNNING_MASTER, err)))
        return -1;
    return client_send(agent->client, request, err);
}

static void seal_task(struct agent *agent) {
    struct buf plain = agent->task;
    agent->task = (struct buf){0};
    seal_add(&agent->task, &agent->seal, buf_str(&plain));
    buf_free(&plain);
}

static int start(struct connection *connection, const struct value *request, struct error *err) {
    struct agent *agent = (struct agent *)connection;
    unsigned char id[UPLOAD_ID_BYTES];
    randombytes_buf(id, sizeof id);
    sodium_bin2hex(agent->upload, sizeof agent->upload, id, sizeof id);
    free(agent->module);
    agent->module = xstrdup(value_get_text(request, "module", ""));
    agent->sent = 0;
    pack_value(&agent->task, request);
    if (agent->has_seal)
        seal_task(agent);
    return publish_next(agent, err);
}

static size_t waits_for(struct connection *connection, struct pollfd fds[CONNECTION_MAX_FDS]) {
    fds[0] = (struct pollfd){client_fd(((struct agent *)connection)->client), POLLIN, 0};
    return 1;
}

/* 1 at the end of the job's journal. */
static int read_events(struct agent *agent, struct error *err) {
    do {
        struct client_event event;
        if (client_next(agent->client, agent->arena, &event, err) < 0) {
            if (err->code == ECONNRESET && agent->errand == ERRAND_TASK)
                error_prefix(err, "the task may have run (see salt-run jobs.lookup_jid %s)",
                             agent->jid);
            return err->code == EINTR ? 0 : -1;
        }
        if (event.kind == CLIENT_END) {
            outcomes_close(&agent->reader);
            return 1;
        }
        if (event.kind == CLIENT_ITEM)
            agent->jid = value_get_text(event.value, "jid", "");
        else if (outcomes_read(&agent->reader, event.row, err) < 0)
            return -1;
    } while (client_has_event(agent->client));
    return 0;
}

static int refuse(struct agent *agent, struct error *err) {
    const struct value *why = agent->outcome.value
                                  ?: outcome_describe(agent->arena, &agent->outcome, agent->jid,
                                                      agent->errand == ERRAND_KEY);
    return error_set(err, "through its agent: %s",
                     value_is(why, VALUE_STR) ? why->str.data : "its answer cannot be read");
}

static void rest(struct agent *agent) {
    client_free(agent->client);
    agent->client = NULL;
    buf_free(&agent->task);
    outcomes_free(&agent->reader);
    agent->reader = (struct outcome_reader){0};
    arena_reset(agent->arena);
}

static int advance(struct connection *connection, struct arena *arena, struct value **result,
                   struct error *err) {
    struct agent *agent = (struct agent *)connection;
    int ended = read_events(agent, err);
    if (ended <= 0)
        return ended;
    const struct value *answer = agent->outcome.value, *sealed = value_get(answer, "sealed");
    if (agent->errand == ERRAND_TASK && value_is(sealed, VALUE_STR)) {
        *result = seal_open(arena, &agent->seal, sealed->str, err);
        rest(agent);
        return *result ? 1 : -1;
    }
    if (agent->errand == ERRAND_TASK || !answer || agent->outcome.retcode)
        return refuse(agent, err);
    if (agent->errand == ERRAND_KEY) {
        if (!value_is(answer, VALUE_STR) || !seal_agree(&agent->seal, &agent->keys, answer->str))
            return error_set(err, "through its agent: its key cannot be used");
        agent->has_seal = true;
        seal_task(agent);
    }
    return publish_next(agent, err);
}

static void free_agent(struct connection *connection) {
    struct agent *agent = (struct agent *)connection;
    rest(agent);
    arena_free(agent->arena);
    free(agent->name);
    free(agent->module);
    sodium_memzero(agent, sizeof *agent);
    free(agent);
}

struct connection *connection_agent_new(struct session *session, const char *name) {
    static const struct connection_kind kind = {start, waits_for, advance, free_agent};
    struct agent *agent = xmalloc(sizeof *agent);
    *agent = (struct agent){{&kind}, session, xstrdup(name), .arena = arena_new()};
    crypto_box_keypair(agent->keys.public_key, agent->keys.secret_key);
    return &agent->connection;
}
