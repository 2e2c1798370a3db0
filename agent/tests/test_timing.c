#include "base/tests/unit.h"

#include "agent/schedule/timing.h"
#include "conf/yaml.h"

#include <stdlib.h>
#include <time.h>

/* In 2030 this skips 02:00 to 03:00 on 31 March, and has it twice on 27 October. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

static struct arena *arena;
static struct rng rng = {7};

static int set_up(void **state UNUSED) {
    arena = arena_new();
    setenv("TZ", BERLIN, 1);
    tzset();
    return 0;
}

static int tear_down(void **state UNUSED) {
    arena_free(arena);
    return 0;
}

static const struct entry *try_entry(const char *keys, struct error *err) {
    const char *text = arena_printf(arena, "{function: f, %s}", keys);
    const struct value *job = yaml_load(arena, str_of(text), NULL, NULL, err);
    assert_non_null(job);
    return entry_parse(arena, job, NULL, err);
}

static const struct entry *entry_of(const char *keys) {
    struct error err;
    const struct entry *entry = try_entry(keys, &err);
    if (!entry)
        fail_msg("%s: %s", keys, err.text);
    return entry;
}

static int64_t utc(const char *text) {
    struct tm parts = {0};
    assert_non_null(strptime(text, "%Y-%m-%d %H:%M", &parts));
    return timegm(&parts);
}

static const char *show(int64_t instant) {
    char *text = arena_alloc(arena, 32);
    if (instant == TIME_NEVER)
        return "never";
    strftime(text, 32, "%m-%d %H:%M:%S%z", localtime_r(&(time_t){instant}, &(struct tm){0}));
    return text;
}

static void calendars_name_these_instants(void **state UNUSED) {
    static const char *const cases[][5] = {
        {"cron: '*/20 9-17 * * mon-FRI'", "2030-01-04 16:30", "01-04 17:40:00+0100",
         "01-07 09:00:00+0100"},
        {"cron: '0 0 13 * 5'", "2030-01-10 12:00", "01-11 00:00:00+0100", "01-13 00:00:00+0100"},
        {"cron: '0 6 * * sat-7'", "2030-01-01 12:00", "01-05 06:00:00+0100", "01-06 06:00:00+0100"},
        {"cron: '0 0 L * *'", "2030-01-31 12:00", "02-28 00:00:00+0100", "03-31 00:00:00+0100"},
        {"cron: '* * * * * */30'", "2030-01-01 12:00", "01-01 13:00:30+0100",
         "01-01 13:01:00+0100"},
        {"cron: '@monthly'", "2030-03-02 12:00", "04-01 00:00:00+0200", "05-01 00:00:00+0200"},
        {"cron: '30 2 * * *'", "2030-03-30 12:00", "03-31 03:00:00+0200", "04-01 02:30:00+0200"},
        {"cron: '30 2 * * *'", "2030-10-26 12:00", "10-27 02:30:00+0200", "10-28 02:30:00+0100"},
        {"cron: '30 * * * *'", "2030-10-27 00:00", "10-27 02:30:00+0200", "10-27 02:30:00+0100"},
        {"cron: '30 * * * *'", "2030-03-31 00:00", "03-31 01:30:00+0100", "03-31 03:30:00+0200"},
        {"cron: '0 */12 1 7 *'", "2030-01-01 00:00", "07-01 00:00:00+0200", "07-01 12:00:00+0200"},
        {"when: 2:30am", "2030-10-26 12:00", "10-27 02:30:00+0200", "10-28 02:30:00+0100"},
        {"when: [Monday 5:00pm, 'tue 08:15']", "2030-01-02 00:00", "01-07 17:00:00+0100",
         "01-08 08:15:00+0100"},
        {"when: [12 AM, 12:05pm]", "2030-01-02 00:00", "01-02 12:05:00+0100",
         "01-03 00:00:00+0100"},
        {"when: '7/4/2030 9pm'", "2030-01-01 00:00", "07-04 21:00:00+0200", "never"},
        {"once: '2030-07-04T10:00:00Z'", "2030-01-01 00:00", "07-04 12:00:00+0200", "never"},
        {"once: 4.7.30, once_fmt: '%d.%m.%y'", "2030-01-01 00:00", "07-04 00:00:00+0200", "never"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct entry *entry = entry_of(cases[i][0]);
        int64_t first = entry_next_on_calendar(entry, utc(cases[i][1]));
        assert_string_equal(show(first), cases[i][2]);
        assert_string_equal(show(entry_next_on_calendar(entry, first)), cases[i][3]);
    }
}

static void faulty_jobs_say_why(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"cron: '61 * * * *'", "'61' is no minute"},
        {"cron: '* * * *'", "five fields"},
        {"cron: '* * * * * * *'", "five fields"},
        {"cron: '*/0 * * * *'", "no minute"},
        {"cron: '0 0 30 feb *'", "no date"},
        {"cron: '@daily', hours: 1", "only one of"},
        {"seconds: -1", "interval"},
        {"days: 1.0e+30", "interval"},
        {"when: 17:00", "in quotes"},
        {"when: teatime", "'teatime' is no time"},
        {"once: '2030-02-30'", "no time"},
        {"once: 5pm", "needs a date"},
        {"splay: {start: 5, end: 1}", "splay"},
        {"range: {start: 8am}", "range: end"},
        {"range: {start: 8am, end: '2030-01-01'}", "both"},
        {"maxrunning: 0", "maxrunning"},
        {"secnods: 5", "seconds"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_null(try_entry(cases[i][0], &err));
        assert_mentions(err.text, cases[i][1]);
    }
}

/* Around each change of offset, a starred hour matches just what the wall shows. */
static void cron_agrees_with_a_search_by_the_minute(void **state UNUSED) {
    for (int round = 0; round < 300; round++) {
        int minute = (int)rng_below(&rng, 60), step = 1 + (int)rng_below(&rng, 7);
        const struct entry *entry =
            entry_of(arena_printf(arena, "cron: '%d */%d * * *'", minute, step));
        int64_t from = utc(round % 2 ? "2030-03-30 18:00" : "2030-10-26 18:00") +
                       (int64_t)rng_below(&rng, DAY_S / 2);
        int64_t found = from - from % 60 + 60;
        while (civil_of(found) / 60 % 60 != minute || civil_of(found) / HOUR_S % 24 % step)
            found += 60;
        assert_int_equal(entry_next_on_calendar(entry, from), found);
    }
}

/* A daemon that wakes exactly when it is told to. */
struct bench {
    const struct entry *entry;
    struct clocks now;
    struct timing timing;
};

static struct bench begin(const char *keys, const char *at) {
    struct bench bench = {entry_of(keys), .now = {5000, utc(at) * 1000}};
    bench.timing = timing_begin(bench.entry, bench.now, &rng);
    return bench;
}

static int runs_within(struct bench *bench, int64_t seconds) {
    int64_t end_ms = bench->now.wall_ms + seconds * 1000;
    for (int runs = 0;;) {
        runs += timing_take(&bench->timing, bench->entry, bench->now, &rng);
        if (bench->now.wall_ms == end_ms)
            return runs;
        int64_t wake_ms = timing_wake_ms(&bench->timing, bench->entry, bench->now);
        assert_true(wake_ms > bench->now.wall_ms);
        wake_ms = wake_ms < end_ms ? wake_ms : end_ms;
        bench->now =
            (struct clocks){bench->now.monotonic_ms + wake_ms - bench->now.wall_ms, wake_ms};
    }
}

static void step_clock(struct bench *bench, int64_t seconds) {
    bench->now.wall_ms += seconds * 1000;
}

static void an_interval_ignores_the_wall_clock_and_does_not_drift(void **state UNUSED) {
    struct bench bench = begin("minutes: 1, seconds: 40, splay: 30", "2030-03-31 00:00");
    assert_int_equal(runs_within(&bench, 99), 0);
    assert_int_equal(runs_within(&bench, 100 * 1000 - 60), 1000);
    step_clock(&bench, -DAY_S);
    assert_int_equal(runs_within(&bench, 1000), 10);
    step_clock(&bench, WEEK_S);
    assert_int_equal(runs_within(&bench, 1000), 10);
    bench.now = (struct clocks){bench.now.monotonic_ms + 1000000, bench.now.wall_ms + 1000000};
    assert_int_equal(runs_within(&bench, 0), 1); /* Ten were missed in a suspend. */
}

static void a_calendar_neither_repeats_nor_piles_up_when_the_clock_steps(void **state UNUSED) {
    struct bench bench = begin("cron: '0 * * * *'", "2030-01-01 10:30");
    assert_int_equal(runs_within(&bench, HOUR_S), 1);
    step_clock(&bench, -HOUR_S);
    assert_int_equal(runs_within(&bench, HOUR_S), 0);
    assert_int_equal(runs_within(&bench, HOUR_S), 1);
    step_clock(&bench, HOUR_S + HOUR_S);
    assert_int_equal(runs_within(&bench, 0), 1);
    step_clock(&bench, WEEK_S);
    assert_int_equal(runs_within(&bench, 0), 0);
    step_clock(&bench, -WEEK_S - WEEK_S);
    assert_int_equal(runs_within(&bench, HOUR_S), 1);
}

static void runs_in_a_day(void **state UNUSED) {
    static const struct {
        const char *keys;
        int runs;
    } cases[] = {
        {"hours: 1", 24},
        {"hours: 1, run_on_start: true", 25},
        {"run_on_start: true, splay: {start: 5, end: 9}", 1},
        {"hours: 1, range: {start: 8am, end: 5pm}", 9},
        {"hours: 1, range: {start: 8am, end: 5pm, invert: true}", 15},
        {"hours: 1, range: {start: 10pm, end: 2am}", 4},
        {"hours: 1, skip_during_range: {start: Tue 8am, end: Mon 8am}", 7},
        {"hours: 1, after: '2030-01-01 12:00', until: '2030-01-01 3pm'", 3},
        {"once: '2030-01-01T12:00:00', splay: 600", 1},
        {"once: '2029-01-01T12:00:00'", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bench bench = begin(cases[i].keys, "2029-12-31 23:30");
        assert_int_equal(runs_within(&bench, DAY_S), cases[i].runs);
    }
}

static void the_second_run_allows_for_windows_and_weekends(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"minutes: 30, splay: 60", "01-04 19:02:00+0100"},
        {"cron: '0 9 * * 1-5'", "01-08 09:00:00+0100"},
        {"seconds: 7, range: {start: 8am, end: 5pm}", "01-05 08:00:07+0100"},
        {"hours: 1, until: '2030-01-01'", "never"},
        {"run_on_start: true", "never"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(show(timing_second_run(entry_of(cases[i][0]), utc("2030-01-04 17:00"))),
                            cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calendars_name_these_instants),
        cmocka_unit_test(faulty_jobs_say_why),
        cmocka_unit_test(cron_agrees_with_a_search_by_the_minute),
        cmocka_unit_test(an_interval_ignores_the_wall_clock_and_does_not_drift),
        cmocka_unit_test(a_calendar_neither_repeats_nor_piles_up_when_the_clock_steps),
        cmocka_unit_test(runs_in_a_day),
        cmocka_unit_test(the_second_run_allows_for_windows_and_weekends),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
