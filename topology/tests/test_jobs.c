/* Each end of a job, against peers that the simulator does not play: ones that forge and flood. */
#include "base/tests/unit.h"
#include "topology/tests/rig.h"

#define TOP test_identity(0)
#define RELAY test_identity(1)
#define WEB test_identity(2)
#define DB test_identity(3)

static struct note note_for_web(enum message_type type, int64_t number) {
    return (struct note){.type = type,
                         .issuer = lineage_id(lineage_of(TOP)),
                         .address = STR("web"),
                         .jid = 1,
                         .number = number};
}

static void send_job(struct peer *parent, const struct identity *signer,
                     const struct identity *issuer) {
    CLEANUP(buf_free) struct buf storage = {0};
    struct job_body body = {lineage_id(lineage_of(issuer)), 1, false, 5000, STR("\x80")};
    peer_send(parent, job_sign(&body, signer, &storage));
}

static struct rig *new_wary_agent(void) {
    static struct fingerprint top;
    static const char *const trusted[] = {top.text};
    top = key_fingerprint(&TOP->public_key);
    return rig_new(WEB, "web", (struct policy){.trusted_masters = trusted, .trusted_count = 1});
}

static void an_untrusted_relay_starts_nothing(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = new_wary_agent();
    struct peer *relay = rig_join_parent(rig, RELAY, lineage_of(TOP));
    send_job(relay, RELAY, RELAY);
    assert_int_equal(peer_count_heard(relay, MESSAGE_UNSTARTED, NULL), 1);
    send_job(relay, RELAY, TOP);
    assert_int_equal(peer_count_heard(relay, MESSAGE_CLAIM, NULL), 0);

    send_job(relay, TOP, TOP);
    assert_int_equal(peer_last_note(relay, MESSAGE_CLAIM, RELAY).type, 0);
    struct note grant =
        note_for_web(MESSAGE_GRANT, peer_last_note(relay, MESSAGE_CLAIM, TOP).number);
    peer_send_note(relay, RELAY, grant);
    assert_int_equal(rig->started, 0);
    assert_int_equal(rig->core->self.refused, 3);
    peer_send_note(relay, TOP, grant);
    assert_int_equal(rig->started, 1);
}

static void a_grant_that_comes_after_the_window_starts_nothing(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(WEB, "web", (struct policy){0});
    struct peer *top = rig_join_parent(rig, TOP, STR(""));
    send_job(top, TOP, TOP);
    int64_t nonce = peer_last_note(top, MESSAGE_CLAIM, TOP).number;
    rig_wait(rig, 5000);
    peer_send_note(top, TOP, note_for_web(MESSAGE_GRANT, nonce));
    assert_int_equal(rig->started, 0);
    assert_int_equal(peer_last_note(top, MESSAGE_UNSTARTED, TOP).number, nonce);
}

/* Anyone can sign the top's key as the successor of their own, which gives the top a second id.
 * The agent runs no job under that id, and must not be brought to swear so under the top's key. */
static void a_relay_cannot_make_a_running_job_look_unstarted(void **state UNUSED) {
    struct error err;
    CLEANUP(identity_freep)
    struct identity *alias = identity_successor_new(RELAY, &(struct key){{0}}, &err);
    assert_true(key_equal(&alias->public_key, &TOP->public_key));
    CLEANUP(rig_freep) struct rig *rig = new_wary_agent();
    struct peer *honest = rig_join_parent(rig, DB, lineage_of(TOP));
    struct peer *liar = rig_join_parent(rig, test_identity(4), lineage_of(alias));
    send_job(honest, TOP, TOP);
    struct note grant =
        note_for_web(MESSAGE_GRANT, peer_last_note(honest, MESSAGE_CLAIM, TOP).number);
    peer_send_note(honest, TOP, grant);
    assert_int_equal(rig->started, 1);

    struct message replay;
    struct unpacker in;
    struct link eavesdropper = {.pool = &rig->pool, .sent = honest->link.received};
    assert_int_equal(link_receive(&eavesdropper, buf_str(&honest->frame), &in, &err), 0);
    assert_int_equal(message_decode(&in, SENDER_PARENT, PHASE_JOINED, &replay, &err), 0);
    replay.note.issuer = lineage_id(lineage_of(alias));
    peer_send(liar, replay);
    assert_int_equal(peer_count_heard(liar, MESSAGE_UNSTARTED, NULL), 0);
    assert_int_equal(rig->core->self.refused, 1);
}

static void a_child_speaks_only_for_what_lies_behind_it(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(TOP, "top/", (struct policy){0});
    struct peer *web = rig_join_child(rig, WEB, "web"), *relay = rig_join_child(rig, RELAY, "eu/");
    rig_issue(rig, (struct job_spec){.jid = 1, .pure = true}, "web", NULL);
    assert_int_equal(peer_count_heard(relay, MESSAGE_JOB, NULL), 0);
    peer_send_note(relay, WEB, note_for_web(MESSAGE_ANSWER, 0));
    peer_send_note(web, RELAY, note_for_web(MESSAGE_ANSWER, 0));
    assert_int_equal(rig->core->self.refused, 2);
    assert_int_equal(rig_count_entries(rig, JOURNAL_RETURNED), 0);
    peer_send_note(web, WEB, note_for_web(MESSAGE_ANSWER, 0));
    assert_int_equal(rig_count_entries(rig, JOURNAL_RETURNED), 1);
}

static void only_the_granted_claim_can_be_called_unstarted(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(TOP, "top/", (struct policy){0});
    struct peer *web = rig_join_child(rig, WEB, "web");
    rig_issue(rig, (struct job_spec){.jid = 1}, "web", NULL);
    peer_send_note(web, WEB, note_for_web(MESSAGE_CLAIM, 7));
    peer_send_note(web, WEB, note_for_web(MESSAGE_UNSTARTED, 0));
    assert_int_equal(rig_count_entries(rig, JOURNAL_NOT_DELIVERED), 0);
    peer_send_note(web, WEB, note_for_web(MESSAGE_UNSTARTED, 7));
    assert_int_equal(rig_count_entries(rig, JOURNAL_NOT_DELIVERED), 1);
}

static void a_later_key_for_a_name_inherits_no_job(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(TOP, "top/", (struct policy){0});
    struct keyring *keyring = &rig->core->subtree->keyring;
    rig_join_child(rig, WEB, "web");
    rig_issue(rig, (struct job_spec){.jid = 1}, "web", NULL);
    keyring_set_state(keyring, keyring_holder(keyring, STR("web")), KEY_DELETED);
    struct peer *heir = rig_join_child(rig, DB, "web");
    rig_wait(rig, 1000);
    peer_send_note(heir, DB, note_for_web(MESSAGE_CLAIM, 1));
    rig_store(rig);
    assert_int_equal(peer_count_heard(heir, MESSAGE_JOB, NULL), 0);
    assert_int_equal(peer_count_heard(heir, MESSAGE_GRANT, NULL), 0);
}

static void replays_cannot_pile_up_behind_a_slow_store(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(TOP, "top/", (struct policy){0});
    CLEANUP(buf_free) struct buf replays = {0};
    struct peer *relay = rig_join_child(rig, RELAY, "eu/");
    peer_send_node(relay, "web", WEB, "", (struct card){0});
    peer_send_node(relay, "db", DB, "", (struct card){0});
    rig_issue(rig, (struct job_spec){.jid = 1}, "web", "db");
    struct key pair;
    struct note claim = note_for_web(MESSAGE_CLAIM, 1);
    identity_pair_key(WEB, &TOP->public_key, &pair);
    for (int i = 0; i < 10000; i++)
        note_seal(&replays, &claim, &pair, false);
    for (int i = 0; i < 7; i++)
        peer_send_bytes(relay, buf_str(&replays));
    size_t held = rig->core->subtree->ledger.held_len;
    peer_send_bytes(relay, buf_str(&replays));
    assert_int_equal(rig->core->subtree->ledger.held_len, held);

    claim.address = STR("db");
    peer_send_note(relay, DB, claim);
    assert_int_equal(peer_count_heard(relay, MESSAGE_GRANT, NULL), 0);
    rig_store(rig);
    assert_str_is(peer_last_note(relay, MESSAGE_GRANT, DB).address, "db");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_untrusted_relay_starts_nothing),
        cmocka_unit_test(a_grant_that_comes_after_the_window_starts_nothing),
        cmocka_unit_test(a_relay_cannot_make_a_running_job_look_unstarted),
        cmocka_unit_test(a_child_speaks_only_for_what_lies_behind_it),
        cmocka_unit_test(only_the_granted_claim_can_be_called_unstarted),
        cmocka_unit_test(a_later_key_for_a_name_inherits_no_job),
        cmocka_unit_test(replays_cannot_pile_up_behind_a_slow_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
