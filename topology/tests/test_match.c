#include "base/tests/unit.h"

#include "base/json.h"
#include "base/pack.h"
#include "topology/match.h"

static const char fleet_json[] =
    "[{'name': 'web1', 'relays': ['eu', 'eu-a'],"
    "  'grains': {'role': 'web', 'tags': ['blue', 'edge'], 'place': {'rack': 'a1'}, 'cpus': 4,"
    "             'ipv4': ['127.0.0.1', '10.1.2.3'], 'ipv6': ['fe80::1%eth0'], 'mac': 'aa:bb:cc',"
    "             'disks': [{'kind': 'ssd'}, {'kind': 'tape'}], 'city': 'Zürich'}},"
    " {'name': 'web2', 'relays': ['us'],"
    "  'grains': {'role': 'Web', 'tags': ['green'], 'place': {'rack': 'b2'}, 'spare': true,"
    "             'ipv4': ['10.2.0.1'], 'ipv6': ['fd00::2'], 'empty': {}},"
    "  'pillar': {'backup': {'window': 'noon'}, 'shape': 'n*'}},"
    " {'name': 'db1', 'grains': {'role': 'db', 'tags': ['blue'], 'place': 'rack:b9', 'cpus': 16},"
    "  'pillar': {'backup': {'window': 'night'}, 'shape': 'none'}},"
    " {'name': '42'}]";

static const char nodegroups_json[] =
    "{'front': 'G@role:web and not web2', 'listed': ['web2', 'db1', 42], 'both': 'N@front or db*',"
    " 'words': ['web*', 'and', 'G@tags:blue'], 'commas': 'web1,db1', 'regex': 'web[12]$',"
    " 'either': 'web1 or db1', 'twice': 'N@front or N@front', 'ping': 'N@pong or web1',"
    " 'pong': 'N@ping', 'dangling': 'N@nowhere', 'odd': {'a': 1}, 'secret': 'not I@a:b'}";

/* Reads JSON that is written with single quotes. */
static struct value *parse(struct arena *arena, const char *text) {
    char *json = arena_printf(arena, "%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct error err;
    struct value *value = json_parse(arena, str_of(json), &err);
    if (!value)
        fail_msg("%s", err.text);
    return value;
}

static struct str lookup(void *data, enum match_source source, struct str key) {
    const struct value *agent = data;
    const struct value *map = value_get(agent, source == MATCH_GRAINS ? "grains" : "pillar");
    const struct value *value = str_is(key, "*") ? map : value_find_str(map, key);
    CLEANUP(buf_free) struct buf packed = {0};
    if (value)
        pack_value(&packed, value);
    return arena_str(agent->map.arena, buf_str(&packed));
}

static bool any_relay(void *data, bool (*visit)(void *, struct str), void *visitor) {
    const struct value *relays = value_get(data, "relays");
    for (size_t i = 0; i < relays->list.len; i++)
        if (visit(visitor, relays->list.items[i]->str))
            return true;
    return false;
}

static struct matcher *compile(struct arena *arena, const char *type, const char *expression,
                               struct error *err) {
    bool is_list = strncmp(expression, "['", 2) == 0;
    struct match_query query = {
        .type = type,
        .expression = is_list ? parse(arena, expression) : value_text(arena, expression),
        .nodegroups = parse(arena, nodegroups_json),
    };
    return matcher_new(arena, &query, err);
}

/* The names that match, each followed by a space. */
static const char *selection(struct arena *arena, struct matcher *matcher) {
    const struct value *fleet = parse(arena, fleet_json);
    const char *names = "";
    for (size_t i = 0; i < fleet->list.len; i++) {
        struct value *agent = fleet->list.items[i];
        struct match_subject subject = {value_get(agent, "name")->str, agent, lookup,
                                        value_get(agent, "relays") ? any_relay : NULL};
        if (matcher_test(matcher, &subject))
            names = arena_printf(arena, "%s%s ", names, subject.name.data);
    }
    return names;
}

static void expect(const char *type, const char *expression, const char *names) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct matcher *matcher = compile(arena, type, expression, &err);
    const char *found = matcher ? selection(arena, matcher) : err.text;
    if (strcmp(found, names) != 0)
        fail_msg("%s '%s' gave \"%s\", not \"%s\"", type, expression, found, names);
}

static void expect_error(const char *type, const char *expression, const char *words) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    assert_null(compile(arena, type, expression, &err));
    assert_mentions(err.text, words);
}

static void test_names(void **state UNUSED) {
    expect("glob", "*", "web1 web2 db1 42 ");
    expect("glob", "web[2-9]", "web2 ");
    expect("glob", "[!w]?1", "db1 ");
    expect("glob", "WEB*", "");
    expect("glob", "web", "");
    expect("list", "web1, db1,,nobody", "web1 db1 ");
    expect("list", "['web2', 42]", "web2 42 ");
    expect("list", "web*", "");
    expect("pcre", "(web|db)1$", "web1 db1 ");
    expect("pcre", "we", "web1 web2 ");
    expect("pcre", "eb", "");
    expect("relay", "eu-*", "web1 ");
    expect("relay", "*", "web1 web2 ");
}

static void test_grains(void **state UNUSED) {
    expect("grain", "role:WEB", "web1 web2 ");
    expect("grain", "ROLE:web", "");
    expect("grain", "city:ZÜRICH", "web1 ");
    expect("grain", "city:z?rich", "web1 ");
    expect("grain", "cpus:1?", "db1 ");
    expect("grain", "spare:True", "web2 ");
    expect("grain", "tags:blue", "web1 db1 ");
    expect("grain", "tags:1:e*", "web1 ");
    expect("grain", "disks:kind:tape", "web1 ");
    expect("grain", "mac:aa:bb:*", "web1 ");
    expect("grain", "place:rack:b*", "web2 db1 ");
    expect("grain", "place:rack", "web1 web2 ");
    expect("grain", "place:*", "web1 web2 db1 ");
    expect("grain", "place:*:a1", "web1 ");
    expect("grain", "empty:*", "");
    expect("grain", "*:green", "web2 ");
    expect("grain_pcre", "place:rack:[AB]\\d", "web1 web2 db1 ");
    expect("grain_pcre", "role:(?:db|x)", "db1 ");
    expect("grain_pcre", "cpus:\\D", "");
}

static void test_pillar(void **state UNUSED) {
    expect("pillar", "backup:window:n*", "web2 db1 ");
    expect("pillar", "role:web", "");
    expect("pillar_pcre", "backup:window:n(ight|ever)", "db1 ");
    expect("pillar_exact", "shape:N*", "web2 ");
}

static void test_subnets(void **state UNUSED) {
    expect("ipcidr", "10.0.0.0/8", "web1 web2 ");
    expect("ipcidr", "10.0.0.0/15", "web1 ");
    expect("ipcidr", "10.2.0.0/255.255.0.0", "web2 ");
    expect("ipcidr", "10.1.2.3", "web1 ");
    expect("ipcidr", "0.0.0.0/0", "web1 web2 ");
    expect("ipcidr", "FD00:0::2", "web2 ");
    expect("ipcidr", "fe80::/10", "web1 ");
    expect_error("ipcidr", "10.1.2.3/8", "host bits");
    expect_error("ipcidr", "10.0.0.0/33", "not an IP address");
    expect_error("ipcidr", "10.0.0.0/", "not an IP address");
    expect_error("ipcidr", "", "not an IP address");
}

static void test_compound(void **state UNUSED) {
    expect("compound", "G@tags:blue and not L@db1,web2", "web1 ");
    expect("compound", "( web* or I@backup:window:night ) and not E@.*2", "web1 db1 ");
    expect("compound", "db1 or web* and S@10.2.0.0/16", "web2 db1 ");
    expect("compound", "* not R@eu not 42", "web2 db1 ");
    expect("compound", "G|@mac|aa:bb:cc or J§@backup§window§ni", "web1 db1 ");
    expect("compound", "P@role:d\n or\tN@front", "web1 db1 ");
    expect("compound", "['not', '(', 'web*', 'or', 42, ')']", "db1 ");
    expect("compound", "G@", "");
}

static void test_own_delimiter(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct match_query query = {"grain", value_text(arena, "place->rack->b*"), .delimiter = "->"};
    assert_string_equal(selection(arena, matcher_new(arena, &query, &err)), "web2 ");
}

static void test_nodegroups(void **state UNUSED) {
    expect("nodegroup", "front", "web1 ");
    expect("nodegroup", "listed", "web2 db1 42 ");
    expect("nodegroup", "both", "web1 db1 ");
    expect("nodegroup", "words", "web1 ");
    expect("nodegroup", "commas", "web1 db1 ");
    expect("nodegroup", "regex", "web1 web2 ");
    expect("nodegroup", "twice", "web1 ");
    expect("compound", "not N@either", "web2 42 ");
    expect_error("nodegroup", "ping", "'ping' contains itself");
    expect_error("nodegroup", "dangling", "in node group 'dangling': there is no node group");
    expect_error("nodegroup", "odd", "a string or a list");
}

static void test_bad_expressions(void **state UNUSED) {
    expect_error("range", "x", "no target type 'range'");
    expect_error("glob", "['a']", "must be a string");
    expect_error("pcre", "web(", "web(");
    expect_error("grain", "role", "a key and a value");
    expect_error("grain_pcre", "role:[w", "[w");
    expect_error("compound", "", "ends");
    expect_error("compound", "and web1", "'and'");
    expect_error("compound", "web1 or", "ends");
    expect_error("compound", "web1 db1", "'db1'");
    expect_error("compound", "( web1", "')'");
    expect_error("compound", "web1 )", "')'");
    expect_error("compound", "not (web1 or db1)", "spaces around parentheses");
}

static void expect_repeated_to_fail(const char *type, const char *piece, int times,
                                    const char *words) {
    CLEANUP(buf_free) struct buf text = {0};
    for (int i = 0; i < times; i++)
        buf_add_text(&text, piece);
    buf_add_char(&text, 'z');
    expect_error(type, buf_text(&text), words);
}

static void test_limits(void **state UNUSED) {
    expect_repeated_to_fail("compound", "( ", 100000, "nests");
    expect_repeated_to_fail("compound", "not ", MATCH_MAX_DEPTH, "nests");
    expect_repeated_to_fail("compound", "a or ", MATCH_MAX_TERMS, "terms");
    expect_repeated_to_fail("grain", "a:", 1000, "keys");
}

static void test_groups_that_double_are_refused(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *groups = value_map(arena);
    value_set_text(groups, "0", "web*");
    for (int i = 0; i < 60; i++)
        value_put(groups, value_printf(arena, "%d", i + 1),
                  value_printf(arena, "N@%d or N@%d", i, i));
    struct error err;
    struct match_query query = {"nodegroup", value_text(arena, "60"), .nodegroups = groups};
    assert_null(matcher_new(arena, &query, &err));
    assert_mentions(err.text, "terms");
}

static void test_what_a_matcher_needs(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    assert_true(matcher_uses_pillar(compile(arena, "compound", "a or b and N@secret", &err)));
    assert_false(matcher_uses_pillar(compile(arena, "nodegroup", "both", &err)));
    assert_true(value_equal(matcher_exact_names(compile(arena, "list", "b,a,b", &err)),
                            parse(arena, "['b', 'a']")));
    assert_true(value_equal(matcher_exact_names(compile(arena, "glob", "a,b", &err)),
                            parse(arena, "['a,b']")));
    assert_null(matcher_exact_names(compile(arena, "glob", "a*", &err)));
    assert_null(matcher_exact_names(compile(arena, "compound", "not a", &err)));
}

static struct str lookup_shared(void *packed, enum match_source source UNUSED,
                                struct str key UNUSED) {
    return *(struct str *)packed;
}

/* With more values than the matcher can remember, no term or value may get another's verdict. */
static void test_remembered_verdicts_stay_apart(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct str values[5000];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        CLEANUP(buf_free) struct buf packed = {0};
        pack_int(&packed, (int64_t)i);
        values[i] = arena_str(arena, buf_str(&packed));
    }
    struct error err;
    struct matcher *matcher = compile(arena, "compound", "G@n:*[0-4] and not P@n:.*0$", &err);
    struct rng rng = {1};
    for (int i = 0; i < 100000; i++) {
        size_t n = rng_below(&rng, i % 2 ? 20 : COUNT_OF(values));
        struct match_subject subject = {STR("a"), &values[n], lookup_shared, NULL};
        assert_int_equal(matcher_test(matcher, &subject), n % 10 >= 1 && n % 10 <= 4);
    }
}

enum binding {
    BINDS_OR,
    BINDS_AND,
    BINDS_NOT
};
static const char *const agent_names[] = {"web1", "web2", "db1", "42"};

/* Writes a random expression with no needless parentheses. Returns its agents, a bit for each. */
static unsigned write_random(struct rng *rng, struct buf *out, int depth, enum binding outer) {
    if (depth == 0 || rng_below(rng, 5) == 0) {
        size_t agent = rng_below(rng, COUNT_OF(agent_names));
        buf_printf(out, "%s ", agent_names[agent]);
        return 1U << agent;
    }
    enum binding binding = rng_below(rng, 3);
    buf_add_text(out, binding == BINDS_NOT ? "not " : binding < outer ? "( " : "");
    unsigned left = write_random(rng, out, depth - 1, binding);
    if (binding == BINDS_NOT)
        return ~left;
    buf_add_text(out, binding == BINDS_AND ? "and " : "or ");
    unsigned right = write_random(rng, out, depth - 1, binding);
    buf_add_text(out, binding < outer ? ") " : "");
    return binding == BINDS_AND ? left & right : left | right;
}

static void test_precedence_of_random_expressions(void **state UNUSED) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        CLEANUP(buf_free) struct buf expression = {0};
        CLEANUP(buf_free) struct buf names = {0};
        unsigned selected = write_random(&(struct rng){seed}, &expression, 5, BINDS_OR);
        for (size_t i = 0; i < COUNT_OF(agent_names); i++)
            if (selected >> i & 1)
                buf_printf(&names, "%s ", agent_names[i]);
        expect("compound", buf_text(&expression), buf_text(&names));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_grains),
        cmocka_unit_test(test_pillar),
        cmocka_unit_test(test_subnets),
        cmocka_unit_test(test_compound),
        cmocka_unit_test(test_own_delimiter),
        cmocka_unit_test(test_nodegroups),
        cmocka_unit_test(test_bad_expressions),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_groups_that_double_are_refused),
        cmocka_unit_test(test_what_a_matcher_needs),
        cmocka_unit_test(test_remembered_verdicts_stay_apart),
        cmocka_unit_test(test_precedence_of_random_expressions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
