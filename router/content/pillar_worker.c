#include "router/content/pillar_worker.h"

#include "agent/content.h"
#include "agent/puppet/catalog.h"
#include "router/content/blob.h"
#include "router/content/cards.h"
#include "router/local_wire.h"
#include "topology/match.h"

#include <fcntl.h>
#include <sys/prctl.h>

struct setup {
    struct conf *conf;
    int64_t master_id;
};

/* The three items of the next frame, of which the first is a string. NULL at the end. */
static struct value **next_frame(struct arena *arena) {
    return local_receive_order(PILLAR_WORKER_FD, arena, 3);
}

/* Replaces `answer`. The key is used once, so the nonce can be constant. */
static int seal(struct arena *arena, const struct setup *setup, struct buf *answer,
                struct error *err) {
    unsigned char key[crypto_secretbox_KEYBYTES], nonce[crypto_secretbox_NONCEBYTES] = {0};
    size_t len = answer->len + crypto_secretbox_MACBYTES;
    unsigned char *box = arena_alloc(arena, len);
    crypto_secretbox_keygen(key);
    crypto_secretbox_easy(box, (unsigned char *)answer->data, answer->len, nonce, key);
    struct blob blob = {.origin = setup->master_id};
    if (blob_store(setup->conf->cachedir, str_bytes(box, len), &blob, err) < 0)
        return -1;
    struct value *pointer = value_map(arena);
    value_set(pointer, "sealed", blob_to_value(arena, &blob));
    value_set_str(pointer, "key", str_bytes(key, sizeof key));
    answer->len = 0;
    pack_value(answer, pointer);
    return 0;
}

/* `what` is "pillar" or "catalog". */
static int add_private(struct arena *arena, const struct setup *setup, const char *what,
                       const struct value *value, struct buf *answer, struct error *err) {
    pack_map(answer, 1);
    pack_str(answer, str_of(what));
    pack_value(answer, value);
    if (answer->len > PILLAR_MAX_BYTES)
        return error_set(err, "the %s is over the limit of %d MiB", what, PILLAR_MAX_BYTES >> 20);
    return answer->len > PILLAR_INLINE_MAX_BYTES ? seal(arena, setup, answer, err) : 0;
}

static int add_verdicts(struct arena *arena, const struct value *question,
                        const struct value *pillar, struct buf *answer, struct error *err) {
    struct match_query query = {.type = value_get_text(question, "type", ""),
                                .expression =
                                    value_get(question, "expression") ?: value_text(arena, ""),
                                .delimiter = value_get_text(question, "delimiter", NULL),
                                .nodegroups = value_get(question, "nodegroups")};
    struct matcher *matcher = matcher_new(arena, &query, err);
    return matcher ? matcher_judge_pillar(matcher, pillar, answer, err) : -1;
}

static int compile(struct arena *arena, const struct setup *setup, struct value **order,
                   struct buf *answer, struct error *err) {
    const struct value *question = order[2];
    if (value_is_text(value_get(question, "want"), "catalog")) {
        const struct value *catalog = puppet_catalog_compile(
            arena, setup->conf, order[0]->str.data, value_get_text(question, "environment", ""),
            value_get(question, "facts"), err);
        return catalog ? add_private(arena, setup, "catalog", catalog, answer, err) : -1;
    }
    bool wants_verdicts = value_is_text(value_get(question, "want"), "verdicts");
    const char *configured = card_take_settings(order[1]);
    struct pillar_request request = {
        order[0]->str.data, order[1], value_get_text(question, "saltenv", NULL),
        wants_verdicts ? configured : value_get_text(question, "pillarenv", NULL)};
    request.pillarenv = request.pillarenv ?: setup->conf->pillarenv;
    const struct value *pillar = content_compile_pillar(arena, setup->conf, &request, err);
    if (!pillar)
        return -1;
    return wants_verdicts ? add_verdicts(arena, question, pillar, answer, err)
                          : add_private(arena, setup, "pillar", pillar, answer, err);
}

int pillar_worker_main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct value **items =
        fcntl(PILLAR_WORKER_FD, F_SETFD, FD_CLOEXEC) < 0 ? NULL : next_frame(arena);
    CLEANUP(conf_freep)
    struct conf *conf =
        items ? conf_from_settings(CONF_MASTER, items[0]->str.data, items[1], &err) : NULL;
    if (!conf) {
        log_error("'mangrove pillar-worker' is for a master to start");
        return 2;
    }
    prctl(PR_SET_NAME, "mangrove-pillar");
    log_to_file(conf->log_file, conf->log_level_logfile, &err); /* It works on without a log. */
    struct setup setup = {conf, items[2]->integer};
    for (; (items = next_frame(arena)); arena_reset(arena)) {
        CLEANUP(buf_free) struct buf answer = {0};
        bool failed = compile(arena, &setup, items, &answer, &err) < 0;
        if (local_send_frame(PILLAR_WORKER_FD, failed ? LOCAL_REFUSAL : LOCAL_ITEM,
                             failed ? str_of(err.text) : buf_str(&answer), &err) < 0)
            return 1;
    }
    return 0;
}
