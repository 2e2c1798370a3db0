/* What the comparison with Jinja2 cannot show: Salt's additions, the host, errors and limits. */
#include "base/buf.h"
#include "base/tests/unit.h"
#include "conf/yaml.h"
#include "render/jinja/jinja.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

struct fixture {
    struct arena *arena;
    struct jinja_options options;
    struct jinja *env;
    int loads, pillar_reads;
    struct error err;
};

struct example {
    const char *source, *expected;
};

static const struct example files[] = {
    {"app/defaults.yaml", "port: {{ 40 * 2 }}\nin: {{ tpldir }}\n"},
    {"app/list.json", "[1, null]"},
    {"app/notes.txt", "\xef\xbb\xbfone\r\ntwo\r\n"},
    {"app/map.jinja", "{% import_yaml './defaults.yaml' as app %}{% set here = tplfile %}"},
    {"app/bad.yaml", "a: 1\nb: [\na: 2"},
    {"app/macros.jinja", "{% macro port(of) %}\n{{ of.port }}\n{% endmacro %}"},
    {"app/middle.jinja", "{% from './macros.jinja' import port %}\n\n{{ port({}) }}"},
    {"app/unclosed.jinja", "\n{% if x %}"},
    {"itself", "{% include 'itself' %}"},
    {"own parent", "{% extends 'own parent' %}"},
    {"reentrant", "{{ salt['test.render']('reentrant') }}"},
};

static int load(void *data, UNUSED struct arena *arena, const char *name, struct str *source,
                struct error *err) {
    ((struct fixture *)data)->loads++;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(files[i].source, name) == 0) {
            *source = str_of(files[i].expected);
            return 0;
        }
    }
    return error_set_code(err, strcmp(name, "locked") ? ENOENT : EACCES, "cannot read %s", name);
}

static bool has_function(UNUSED void *data, const char *name) {
    return str_starts_with(str_of(name), STR("test."));
}

/* Any other function gives back its name and arguments. */
static struct value *call(void *data, struct arena *arena, const char *name, struct value *args,
                          struct value *kwargs, struct error *err) {
    struct str text;
    if (strcmp(name, "test.fail") == 0) {
        error_format(err, ENOENT, "it broke");
        return NULL;
    }
    if (strcmp(name, "test.render") == 0)
        return jinja_render(((struct fixture *)data)->env, arena, args->list.items[0]->str.data,
                            NULL, &text, err) < 0
                   ? NULL
                   : value_str(arena, text);
    value_append(args, kwargs);
    value_append(args, value_text(arena, name));
    return args;
}

static int global(void *data, struct arena *arena, const char *name, struct value **value,
                  struct error *err) {
    if (strcmp(name, "mine") == 0)
        return error_set(err, "the mine is closed");
    if (strcmp(name, "pillar") == 0) {
        ((struct fixture *)data)->pillar_reads++;
        *value = yaml_load(arena, STR("{z: 1, a: 2}"), "pillar", NULL, err);
    }
    return 0;
}

static int set_up(void **state) {
    struct fixture *f = *state = xcalloc(1, sizeof *f);
    f->arena = arena_new();
    return 0;
}

static int tear_down(void **state) {
    arena_free(((struct fixture *)*state)->arena);
    free(*state);
    return 0;
}

/* NULL on failure. The options count only on the first call. */
static const char *render(struct fixture *f, const char *source) {
    struct jinja_host host = {f, load, has_function, call, .global = global};
    struct value *context = value_map(f->arena);
    struct str text;
    value_set_text(context, "tpldir", "outer");
    f->env = f->env ? f->env : jinja_new(f->arena, &f->options, &host);
    int result = jinja_render_string(f->env, f->arena, "app/init.sls", str_of(source), context,
                                     &text, &f->err);
    return result < 0 ? NULL : text.data;
}

static void expect_output(struct fixture *f, const char *source, const char *expected) {
    const char *text = render(f, source);
    assert_string_equal(text ? text : f->err.text, expected);
}

static void expect_error(struct fixture *f, const char *source, const char *words) {
    const char *text = render(f, source);
    if (text)
        fail_msg("%s gave \"%s\"", source, text);
    assert_mentions(f->err.text, words);
    assert_int_not_equal(f->err.code, ENOENT);
}

static void salt_filters_give_what_salt_does(void **state) {
    static const struct example examples[] = {
        {"{'z': [1, None], 'a': {'on': '1.0'}} | yaml", "{a: {'on': '1.0'}, z: [1, null]}"},
        {"{'z': [1], 'a': 'x'} | yaml(False)", "a: x\nz:\n- 1"},
        {"pillar | yaml ~ odict(z=1, a=2) | yaml", "{z: 1, a: 2}{z: 1, a: 2}"},
        {"'{z: 1, a: 2}' | load_yaml | yaml ~ 'plain' | yaml", "{a: 2, z: 1}plain"},
        {"{'b': '<é', 'a': 1} | json", "{\"a\": 1, \"b\": \"<é\"}"},
        {"{'b': '<é', 'a': 1} | tojson", "{\"b\": \"\\u003c\\u00e9\", \"a\": 1}"},
        {"[1] | json(indent=1)", "[\n 1\n]"},
        {"'é\\t\"' | yaml_dquote ~ \"a\\nb'\" | yaml_squote", "\"\\xE9\\t\\\"\"'a\n\nb'''"},
        {"None | yaml_encode ~ 1e20 | yaml_encode", "null1.0e+20"},
        {"{'mode': '0644'} | dict_to_sls_yaml_params", "- mode: '0644'"},
        {"\"it's\" | quote ~ 'a/b' | quote ~ '' | quote", "'it'\"'\"'s'a/b''"},
        {"'ab' | regex_search('(x)?(B)', True), 'ab' | regex_match('b')", "((None, 'b'), None)"},
        {"'k=v' | regex_replace('(.)=(.)', '\\\\2\\\\1') ~ '.' | regex_escape", "vk\\."},
        {"'web1' is match('w.b'), 'web1' is match('eb')", "(True, False)"},
        {"'abc' | md5", "900150983cd24fb0d6963f7d28e17f72"},
        {"'example' | uuid", "9ade8beb-355a-50d8-9011-1c99848a7719"},
        {"'what do ya want for nothing?' | hmac_compute('Jefe')",
         "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
        {"'what do ya want for nothing?' | hmac('Jefe', "
         "'W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM='), 'x' | hmac('k', '')",
         "(True, False)"},
        {"'hé' | base64_encode ~ 'aGVs\\nbG8=' | base64_decode", "aMOphello"},
        {"9 | random_str | length, 9 | random_hash | length, 'AA' | gen_mac | length",
         "(9, 32, 11)"},
        {"range(9) | random_shuffle('a') == range(9) | random_shuffle('a') != range(9) | list",
         "True"},
        {"[[1, [2, None]], 3] | flatten, [1, [2, [3]]] | flatten(1)", "([1, 2, 3], [1, 2, [3]])"},
        {"{'a': {1: [5, {False: 6}]}} | traverse('a:1:1:no'), {} | traverse('a:b', 3)", "(6, 3)"},
        {"{'a': 1} | set_dict_key_value('a:b', 2) | extend_dict_key_value('l', [3])",
         "{'a': {'b': 2}, 'l': [3]}"},
        {"[1, 2] | union([2, 3]), [1, 2] | symmetric_difference([2, 3])", "([1, 2, 3], [1, 3])"},
        {"[{}, 'a', {}, 'A'] | unique, [1, 2] | intersect([2])", "([{}, 'a', 'A'], [2])"},
        {"[1, 2] | compare_lists([2, 3])", "{'new': [3], 'old': [1]}"},
        {"{'a': 1} | compare_dicts({'a': 2})", "{'a': {'old': 1, 'new': 2}}"},
        {"[1, 2, 3] | combinations(2)", "[(1, 2), (1, 3), (2, 3)]"},
        {"[1, 2] | permutations, [1] | product('ab')", "([(1, 2), (2, 1)], [(1, 'a'), (1, 'b')])"},
        {"[1] | zip_longest('ab', fillvalue=0)", "[(1, 'a'), (0, 'b')]"},
        {"['Yes', 'on', -1, [0]] | map('to_bool') | list", "[True, False, False, True]"},
        {"'1.5 GiB' | human_to_bytes, '1.5' | to_num, '0xf' | is_hex", "(1610612736, 1.5, True)"},
        {"'aHTTPThing' | to_snake_case ~ 'b_c' | to_camelcase", "a_http_thingbC"},
        {"'web1' | check_whitelist_blacklist('w*', 'web\\\\d')", "False"},
        {"'/etc/' | path_join('/a/', '../b')", "/etc/b"},
        {"'86400.25' | strftime('%d %H:%M.%f')", "02 00:00.250000"},
        {"['::0:1', 'x', '10.0.0.1/255.0.0.0'] | ipaddr", "['10.0.0.1/8', '::1']"},
        {"'10.0.0.1' | is_ip('private'), 'fe80::1%eth0' | is_ipv6('ll, lo')", "(True, False)"},
        {"'10.0.0.5/30' | network_hosts", "['10.0.0.5', '10.0.0.6']"},
        {"['::1', '10.0.0.1'] | ipwrap", "['[::1]', '10.0.0.1']"},
        {"['10.0.0.1', '11.0.0.1'] | filter_by_networks(['10.0.0.0/8'])", "['10.0.0.1']"},
        {"'a,b' | method_call('split', ',')", "['a', 'b']"},
        {"'sh' | which", "['sh', {}, 'cmd.which']"},
        {"ifelse(false, 1, true, 2, 3)", "2"},
        {"show_full_context() | list", "['pillar', 'tpldir']"},
        {"'(www.a.example).' | urlize",
         "(<a href=\"https://www.a.example\" rel=\"noopener\">www.a.example</a>)."},
        {"lipsum(2, false, 5, 6) | wordcount", "10"},
    };
    struct fixture *f = *state;
    setenv("TZ", "UTC", 1);
    tzset();
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        expect_output(f, arena_printf(f->arena, "{{ %s }}", examples[i].source),
                      examples[i].expected);
}

static void salt_tags_load_data(void **state) {
    expect_output(*state, "{% from './map.jinja' import app, here %}{{ app }} {{ here }}",
                  "{'port': 80, 'in': 'app'} app/map.jinja");
    expect_output(*state, "{% import_yaml '../app/defaults.yaml' as a with context %}{{ a.in }}",
                  "outer");
    expect_output(*state, "{% import_json 'app/list.json' as a %}{{ a }}", "[1, None]");
    expect_output(*state, "{% import_text './notes.txt' as a %}{{ [a] }}", "['one\\ntwo']");
    expect_output(*state, "{% load_yaml as a %}k: {{ 1 + 1 }}{% endload %}{{ a.k * 2 }}", "4");
    expect_output(*state, "{% profile as 'p' %}{% set a = 1 %}{% endprofile %}{{ a }}", "1");
    expect_error(*state, "{% include '../../secret' %}", "leads out of the file roots");
}

static void functions_are_reached_through_the_host(void **state) {
    expect_output(*state, "{{ salt['test.arg'](1, *[2], k=3) }}", "[1, 2, {'k': 3}, 'test.arg']");
    expect_output(*state, "{% set f = salt.test.arg %}{{ f() }}", "[{}, 'test.arg']");
    expect_output(*state, "{{ 'test.a' in salt, 'b.c' in salt, salt['b.c'] is defined }}",
                  "(True, False, False)");
    expect_output(*state, "{{ salt['test.render']('app/list.json') }}", "[1, null]");
    expect_output(*state, "{{ salt['test.arg'](1, unused)[0] }}", "1");
    expect_error(*state, "{{ salt['test.arg'](absent) }}", "'absent' is undefined");
    expect_error(*state, "{{ salt.pkg.version() }}", "'pkg.version' is undefined");
    expect_error(*state, "\n{{ salt['test.fail']() }}", "app/init.sls:2: test.fail: it broke");
}

static void globals_are_asked_for_once_and_only_if_read(void **state) {
    struct fixture *f = *state;
    expect_output(f, "{% if false %}{{ pillar }}{{ mine }}{% endif %}", "");
    assert_int_equal(f->pillar_reads, 0);
    expect_output(f, "{% macro m() %}{{ pillar.a }}{% endmacro %}{{ m() }}{{ m() }}", "22");
    assert_int_equal(f->pillar_reads, 1);
    expect_error(f, "{{ mine | default(1) }}", "the mine is closed");
}

static void templates_are_parsed_once_and_share_no_state(void **state) {
    struct fixture *f = *state;
    const char *source = "{% from 'app/map.jinja' import app %}{{ app.pop('port') }}";
    expect_output(f, source, "80");
    expect_output(f, source, "80");
    assert_int_equal(f->loads, 2);
    struct str text;
    assert_int_equal(jinja_render(f->env, f->arena, "absent", NULL, &text, &f->err), -1);
    assert_int_equal(f->err.code, ENOENT);
}

static void errors_say_where_and_how_they_were_reached(void **state) {
    expect_output(*state, "\r\n{% include './middle.jinja' %}",
                  "app/macros.jinja:2: 'port' is undefined in a mapping\n"
                  "    2 | {{ of.port }}\n"
                  "  called from app/middle.jinja:3\n"
                  "  included from app/init.sls:2");
    expect_output(*state, "{% import 'app/unclosed.jinja' as u %}",
                  "app/unclosed.jinja:2: this tag has no 'endif'\n"
                  "    2 | {% if x %}\n"
                  "  imported from app/init.sls:1");
    static const struct example examples[] = {
        {"{% set m = {\n'a': 1,\n'b': 1 / 0,\n} %}", "init.sls:3: division by zero"},
        {"{% import_yaml './bad.yaml' as b %}", "app/bad.yaml"},
        {"{% include './lost' %}", "cannot find the template 'app/lost'"},
        {"{% include 'locked' ignore missing %}", "cannot read locked"},
        {"{{ raise('no such platform') }}", "init.sls:1: no such platform"},
        {"{{ 1 | nope }}", "no filter named 'nope'"},
        {"{{ 'a' | indent(wdth=1) }}", "indent: there is no argument named 'wdth'"},
        {"{{ 'a' + 1 }}", "cannot combine a string with an integer"},
        {"{{ {'keys': 1}.keys }}", "['keys']"},
        {"{{ [absent] | json }}", "'absent' is undefined"},
        {"{{ 0644 }}", "put 0644 in quotes"},
        {"{% for a in b %}\n{% endif %}", ":2: expected a known tag, or the 'endfor' for line 1"},
        {"{{ \x1b[2J }}", "| {{ \\x1b[2J }}"},
        {"{{ 2 ** 63 }}", "64 bits"},
        {"{{ (-9223372036854775807 - 1) // -1 }}", "64 bits"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        expect_error(*state, examples[i].source, examples[i].expected);
}

static void options_come_from_settings(void **state) {
    struct fixture *f = *state;
    const char *const settings[][2] = {
        {"{trim_block: true}", "trim_block"},
        {"{trim_blocks: 'x'}", "must be a boolean"},
        {"{TRIM_BLOCKS: true, variable_start_string: '${', variable_end_string: '}'}", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct value *map = yaml_load(f->arena, str_of(settings[i][0]), "c", NULL, &f->err);
        assert_int_equal(jinja_options_read(&f->options, map, &f->err), settings[i][1] ? -1 : 0);
        if (settings[i][1])
            assert_mentions(f->err.text, settings[i][1]);
    }
    f->options.restore_final_newline = true;
    expect_output(f, "\xef\xbb\xbf{% if 1 %}\r\n${ {1: 2}[1] }{{\r\n{% endif %}.\r\n",
                  "\xef\xbb\xbf"
                  "2{{\n.\n");
}

static void runaways_hit_a_limit(void **state) {
    struct fixture *f = *state;
    f->options.max_steps = 100000;
    f->options.max_bytes = 1 << 20;
    static const struct example examples[] = {
        {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "200 levels"},
        {"{% include 'itself' %}", "  ...\n  included from app/init.sls:1"},
        {"{% include 'own parent' %}", "200 levels"},
        {"{% include 'reentrant' %}", "levels deep"},
        {"{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "200 levels"},
        {"{% set l = range(99) %}{% for a in l %}{% for b in l %}{% for c in l %}"
         "{% endfor %}{% endfor %}{% endfor %}",
         "100000 steps"},
        {"{% set l = [1] %}{% for a in l %}{% do l.append(a) %}{% endfor %}", "limit"},
        {"{{ range(2 ** 62) }}", "memory"},
        {"{{ [1] * 2 ** 62 }}", "memory"},
        {"{{ 'ab' * 2 ** 62 }}", "bytes of text"},
        {"{{ '%999999999s' % 1 }}", "bytes of text"},
        {"{{ range(20) | permutations }}", "limit"},
        {"{% set l = [] %}{% do l.append(l) %}{{ l }}", "contains itself"},
        {"{% set n = namespace(l=[]) %}{% for i in range(99) %}{% set n.l = [n.l, n.l] %}"
         "{% endfor %}{{ n.l | yaml }}",
         "limit"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        expect_error(f, examples[i].source, examples[i].expected);
}

static const char *repeated(struct fixture *f, const char *before, const char *part, int count,
                            const char *after) {
    CLEANUP(buf_free) struct buf text = {0};
    while (count--)
        buf_add_text(&text, part);
    return arena_printf(f->arena, "%s%s%s", before, buf_text(&text), after);
}

static void deep_text_is_refused_and_long_text_is_not(void **state) {
    struct fixture *f = *state;
    expect_error(f, repeated(f, "{{", "(", 100000, "1}})"), "never closed");
    expect_error(f, repeated(f, "{{", "not ", 100000, "1}}"), "200 levels");
    expect_error(f, repeated(f, "", "{% if 1 %}", 100000, ""), "200 levels");
    expect_error(f, repeated(f, "{{ 1", "+1", 100000, "}}"), "1000 steps");
    expect_error(f, repeated(f, "{% macro m() %}{{ m()", "|d", 900, "}}{% endmacro %}{{ m() }}"),
                 "deep");
    expect_output(f, repeated(f, "{% if 0 %}", "{% elif 0 %}", 20000, "{% else %}!{% endif %}"),
                  "!");
}

static void a_long_loop_takes_memory_in_proportion(void **state) {
    struct fixture *f = *state;
    f->options.max_bytes = 32 << 20;
    expect_output(f,
                  "{% set ns = namespace(names=[], text='') %}{% for i in range(50000) %}"
                  "{% set ns.names = ns.names + ['state-' ~ i] %}{% set ns.text = ns.text ~ i %}"
                  "{% endfor %}{{ ns.names | unique | length }} {{ ns.text[-5:] }}",
                  "50000 49999");
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(salt_filters_give_what_salt_does),
        TEST(salt_tags_load_data),
        TEST(functions_are_reached_through_the_host),
        TEST(globals_are_asked_for_once_and_only_if_read),
        TEST(templates_are_parsed_once_and_share_no_state),
        TEST(errors_say_where_and_how_they_were_reached),
        TEST(options_come_from_settings),
        TEST(runaways_hit_a_limit),
        TEST(deep_text_is_refused_and_long_text_is_not),
        TEST(a_long_loop_takes_memory_in_proportion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
