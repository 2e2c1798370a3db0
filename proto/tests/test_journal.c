/* Job ids and journal rows. */
#include "base/tests/unit.h"

#include "proto/jid.h"
#include "proto/journal.h"

static void job_ids_survive_their_text(void **state UNUSED) {
    assert_string_equal(jid_format(1700000000000001).text, "20231114221320000001");
    struct rng rng = {1};
    int64_t parsed;
    for (int i = 0; i < 2000; i++) {
        int64_t jid = 1 + (int64_t)rng_below(&rng, 4000000000000000);
        struct jid_text text = jid_format(jid);
        assert_true(jid_parse(str_of(text.text), &parsed) && parsed == jid);
    }
    assert_false(jid_parse(STR("20231314221320000001"), &parsed));
    assert_false(jid_parse(STR("2023"), &parsed));
}

static void a_row_reads_back_and_a_cut_one_fails(void **state UNUSED) {
    CLEANUP(buf_free) struct buf out = {0};
    journal_write(&out, &(struct journal_entry){JOURNAL_RETURNED, STR("web1"), -2, STR("data")});
    struct journal_entry entry;
    struct unpacker row = {.rest = buf_str(&out)};
    assert_true(journal_read(&row, &entry) && entry.kind == JOURNAL_RETURNED && entry.number == -2);
    assert_str_is(entry.name, "web1");
    assert_str_is(entry.data, "data");
    assert_false(journal_read(&row, &entry) || row.failed);
    for (size_t len = 1; len < out.len; len++) {
        row = (struct unpacker){.rest = str_bytes(out.data, len)};
        assert_true(!journal_read(&row, &entry) && row.failed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(job_ids_survive_their_text),
        cmocka_unit_test(a_row_reads_back_and_a_cut_one_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
