#include "cli/options.h"
#include "ops/tests/fixture.h"

struct sample {
    bool verbose, all;
    const char *out, *out_file, *kind;
    struct option_number count, wait_ms;
    struct value *names;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct sample, __VA_ARGS__)
static const struct option_spec first[] = {
    ROW('v', "verbose", OPTION_FLAG, verbose, NULL, "Say more."),
    ROW(0, "terse", OPTION_UNFLAG, verbose, NULL, "Say less."),
    ROW(0, "out", OPTION_TEXT, out, "FORM", "A form.", .alias = "output"),
    ROW(0, "out-file", OPTION_TEXT, out_file, "FILE", "A file."),
    ROW('L', "list", OPTION_CHOICE, kind, NULL, "A list.", .choice = "list"),
    ROW('G', "grain", OPTION_CHOICE, kind, NULL, "A grain.", .choice = "grain"),
    ROW('n', "count", OPTION_INT, count, "N", "A count."),
    ROW('t', "timeout", OPTION_SECONDS, wait_ms, "SECONDS", "A time."),
    ROW(0, "names", OPTION_LIST, names, "NAMES",
        "Some names, with a sentence that is far too long to fit on the one line that it has."),
    {0},
};
static const struct option_spec second[] = {ROW('v', "all", OPTION_FLAG, all, NULL, "All."), {0}};

static struct sample sample;
static struct words operands;
static struct error err;
static const struct option_group groups[] = {{"First", first, &sample},
                                             {"Second", second, &sample}};

static int parse(const char *line) {
    char **argv = arena_array(test_arena(), strlen(line) + 2, sizeof *argv);
    size_t argc = 0;
    argv[argc++] = "program";
    for (struct str rest = str_of(line), word; str_next_field(&rest, ' ', &word);)
        argv[argc++] = arena_printf(test_arena(), "%.*s", STR_ARG(word));
    sample = (struct sample){0};
    return options_parse(test_arena(), groups, COUNT_OF(groups), (struct words){argv, argc},
                         &operands, &err);
}

static void options_come_anywhere_in_any_form(UNUSED void **state) {
    assert_int_equal(parse("a --out=json -vt2.5 b --out-f x -n -3 --names p,q --names r c"), 0);
    assert_string_equal(sample.out, "json");
    assert_string_equal(sample.out_file, "x");
    assert_true(sample.verbose && !sample.all && sample.count.given);
    assert_int_equal(sample.wait_ms.value, 2500);
    assert_int_equal(sample.count.value, -3);
    assert_int_equal(sample.names->list.len, 3);
    assert_int_equal(operands.len, 3);
    assert_string_equal(operands.items[2], "c");
    assert_int_equal(parse("-t 1.5h"), 0);
    assert_int_equal(sample.wait_ms.value, 5400 * 1000);
}

static void aliases_and_opposites_work(UNUSED void **state) {
    assert_int_equal(parse("--outp yaml -v --terse -L -L"), 0);
    assert_string_equal(sample.out, "yaml");
    assert_string_equal(sample.kind, "list");
    assert_false(sample.verbose);
}

static void two_dashes_end_the_options(UNUSED void **state) {
    assert_int_equal(parse("a - -- -v --out"), 0);
    assert_false(sample.verbose);
    assert_int_equal(operands.len, 4);
    assert_string_equal(operands.items[3], "--out");
}

static void mistakes_are_named(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"--ou=x", "any of --out, --output, --out-file"},
        {"--verbsoe", "mean '--verbose'"},
        {"--zzz=1", "no option --zzz"},
        {"-vx", "no option -x"},
        {"a --out", "--out needs a value"},
        {"-t", "--timeout needs a value"},
        {"--verbose=1", "--verbose takes no value"},
        {"-L -G", "--list and --grain"},
        {"-n 1.5", "whole number"},
        {"-t nan", "seconds"},
        {"-t -1", "seconds"},
        {"-t 5w", "seconds"},
        {"-t 5ms", "seconds"},
        {"-t h", "seconds"},
        {"-t 400d", "seconds"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse(cases[i][0]), -1);
        assert_mentions(err.text, cases[i][1]);
    }
}

static void help_fits_and_gives_each_letter_once(UNUSED void **state) {
    CLEANUP(buf_free) struct buf help = {0};
    options_add_help(&help, groups, COUNT_OF(groups));
    assert_mentions(buf_text(&help), "  -v, --verbose ");
    assert_mentions(buf_text(&help), "Second:\n      --all ");
    assert_mentions(buf_text(&help), "--out, --output=FORM");
    for (struct str rest = buf_str(&help), line; str_next_field(&rest, '\n', &line);)
        assert_in_range(line.len, 0, 79);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_come_anywhere_in_any_form),
        cmocka_unit_test(aliases_and_opposites_work),
        cmocka_unit_test(two_dashes_end_the_options),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(help_fits_and_gives_each_letter_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
