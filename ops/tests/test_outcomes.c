#include "ops/outcomes.h"
#include "ops/tests/fixture.h"

static struct buf seen;
static struct error err;

static void note(UNUSED void *visitor, const struct outcome *outcome) {
    buf_printf(&seen, "%.*s:%d:%d:%d:%s%.*s ", STR_ARG(outcome->name), (int)outcome->kind,
               (int)outcome->retcode, (int)outcome->pid,
               outcome->value ? as_repr(outcome->value) : "", STR_ARG(outcome->reason));
}

#define ENTRY(kind, name, number, data)                                                            \
    { JOURNAL_##kind, STR(name), number, STR(data) }

/* Cuts the entries into rows at random. */
static int replay(const struct journal_entry *entries, size_t count, uint64_t seed) {
    CLEANUP(outcomes_free) struct outcome_reader reader = {.visit = note};
    CLEANUP(buf_free) struct buf row = {0};
    struct rng rng = {seed};
    int64_t rows = 0;
    seen.len = 0;
    for (size_t i = 0; i < count; i++) {
        journal_write(&row, &entries[i]);
        if (i + 1 < count && rng_below(&rng, 2))
            continue;
        if (outcomes_read(&reader, buf_str(&row), &err) < 0)
            return -1;
        assert_int_equal(reader.rows, ++rows);
        memset(row.data, 0, row.len); /* A row does not outlive its call. */
        row.len = 0;
    }
    outcomes_close(&reader);
    return 0;
}

static void each_target_gets_one_outcome(UNUSED void **state) {
    const struct journal_entry entries[] = {
        ENTRY(TARGET, "late", 7, "eu/"),
        ENTRY(TARGET, "gone", 0, ""),
        ENTRY(TARGET, "slow", 0, ""),
        ENTRY(TARGET, "mute", 0, ""),
        ENTRY(TARGET, "idle", 0, ""),
        ENTRY(TARGET, "died", 0, ""),
        ENTRY(GRANTED, "slow", 99, ""),
        ENTRY(PENDING, "late", 0, "cut off"),
        ENTRY(PENDING, "slow", 0, "behind eu"),
        ENTRY(RUNNING, "slow", 41, ""),
        ENTRY(NOT_DELIVERED, "gone", 0, "offline"),
        ENTRY(PART, "died", 0, "\xa3"),
        ENTRY(INTERRUPTED, "died", 0, "killed"),
        ENTRY(RETURNED, "late", 3, "\xc3"),
        ENTRY(PENDING, "mute", PENDING_QUEUED, "offline"),
    };
    for (uint64_t seed = 0; seed < 50; seed++) {
        assert_int_equal(replay(entries, COUNT_OF(entries), seed), 0);
        assert_string_equal(buf_text(&seen), "gone:6:0:0:offline died:7:0:0:killed late:5:3:0:True "
                                             "slow:2:0:41: mute:4:0:0:offline idle:0:0:0: ");
    }
}

static void parts_interleave_and_restart(UNUSED void **state) {
    const struct journal_entry entries[] = {
        ENTRY(TARGET, "a", 0, ""),    ENTRY(TARGET, "b", 0, ""),    ENTRY(PART, "a", 0, "\xa5xx"),
        ENTRY(PART, "b", 0, "\xa4p"), ENTRY(PART, "a", 0, "\xa5h"), ENTRY(PART, "a", 2, "ijk"),
        ENTRY(PART, "b", 2, "qrs"),   ENTRY(RETURNED, "a", 0, "l"), ENTRY(RETURNED, "b", 0, ""),
    };
    for (uint64_t seed = 0; seed < 50; seed++) {
        assert_int_equal(replay(entries, COUNT_OF(entries), seed), 0);
        assert_string_equal(buf_text(&seen), "a:5:0:0:'hijkl' b:5:0:0:'pqrs' ");
    }
}

static void a_bad_result_fails_only_its_agent(UNUSED void **state) {
    const struct journal_entry entries[] = {ENTRY(RETURNED, "a", 0, "\xa9x"),
                                            ENTRY(RETURNED, "b", 0, "\x01")};
    assert_int_equal(replay(entries, COUNT_OF(entries), 0), 0);
    assert_mentions(buf_text(&seen), "a:5:1:0:");
    assert_mentions(buf_text(&seen), "cannot be read");
    assert_mentions(buf_text(&seen), "b:5:0:0:1 ");
}

static void damage_is_an_error(UNUSED void **state) {
    const struct journal_entry gap[] = {ENTRY(PART, "a", 4, "x")};
    assert_int_equal(replay(gap, 1, 0), -1);
    CLEANUP(outcomes_free) struct outcome_reader reader = {.visit = note};
    assert_int_equal(outcomes_read(&reader, STR("\x05\xa1"), &err), -1);
    assert_mentions(err.text, "damaged");
}

static const char *describe(enum journal_kind kind, bool pure) {
    struct outcome outcome = {.kind = kind, .reason = STR("why")};
    return outcome_describe(test_arena(), &outcome, "123", pure)->str.data;
}

static void silences_are_told_apart(UNUSED void **state) {
    assert_string_equal(describe(JOURNAL_NOT_DELIVERED, false),
                        "Minion did not return. [Not delivered] why");
    assert_string_equal(describe(JOURNAL_NOT_DELIVERED, true),
                        "Minion did not return. [No response] why");
    assert_string_equal(describe(JOURNAL_INTERRUPTED, false),
                        "Minion did not return. [Interrupted] why");
    assert_mentions(describe(JOURNAL_PENDING, false), "[Pending] why\n");
    assert_mentions(describe(JOURNAL_PENDING, false), "salt-run jobs.lookup_jid 123");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_target_gets_one_outcome),
        cmocka_unit_test(parts_interleave_and_restart),
        cmocka_unit_test(a_bad_result_fails_only_its_agent),
        cmocka_unit_test(damage_is_an_error),
        cmocka_unit_test(silences_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
