#include "base/repr.h"
#include "base/tests/unit.h"
#include "render/puppet/compile.h"

static void add_resource(struct buf *out, const struct value *resource) {
    buf_printf(out, "%s[%s]", value_get_text(resource, "type", ""),
               value_get_text(resource, "title", ""));
    if (value_truthy(value_get(resource, "parameters")))
        repr_add(out, value_get(resource, "parameters"));
    buf_add_char(out, ' ');
}

/* The notices, the files and the edges; or the error. */
static const char *outcome(struct arena *arena, const char *code) {
    static const struct puppet_native natives[] = {{"file", "path", "path mode owner"}, {0}};
    struct puppet_request request = {.code = code,
                                     .module_path = value_list(arena),
                                     .certname = "web7.example.test",
                                     .environment = "production",
                                     .facts = value_map(arena),
                                     .natives = natives};
    CLEANUP(buf_free) struct buf text = {0};
    struct error err;
    value_set_text(request.facts, "trusted", "forged");
    value_set_text(request.facts, "clientcert", "forged");
    const struct value *catalog = puppet_compile(arena, &request, &err);
    if (!catalog)
        return arena_printf(arena, "%s", err.text);
    const struct value *messages = value_get(catalog, "messages"),
                       *all = value_get(catalog, "resources");
    for (size_t i = 0; i < messages->list.len; i++)
        buf_printf(&text, "%s ", value_get_text(messages->list.items[i], "text", ""));
    for (size_t i = 0; i < all->list.len; i++)
        if (!value_truthy(value_get(all->list.items[i], "is_container")))
            add_resource(&text, all->list.items[i]);
    if (value_truthy(value_get(catalog, "edges")))
        repr_add(&text, value_get(catalog, "edges"));
    return arena_str(arena, str_trim(buf_str(&text))).data;
}

static void check(const char *const cases[][2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        assert_string_equal(outcome(arena, cases[i][0]), cases[i][1]);
    }
}

static void expressions(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"notice(-7 / 2, -7 % 3, 7.0 / 2, 1 << 4, '2' * 3)", "-4 2 3.5 16 6"},
        {"notice('A' == 'a', '1' == 1, 'b' in ['B'], /^k/ in {key => 1}, 'a' < 'B')",
         "true false true true true"},
        {"notice([1, 2, 3][1, -1], 'héllo'[1, 2], [1][4] == undef, {a => 1} + {b => [2]} - a)",
         "[2, 3] él true {b => [2]}"},
        {"if 'ab' =~ /(a)(c)?/ { notice($1, $2 == undef) } notice(\"[$1]\")", "a true []"},
        {"notice(case [1, 'x'] { default: { 0 } [Integer, /x/]: { 1 } }, 5 ? { *[4, 5] => y })",
         "1 y"},
        {"notice({a => 1, b => 2}.filter |$k, $v| { $v > 1 }, 4.map |$n| { if $n == 2 { break() } "
         "$n })",
         "{b => 2} [0, 1]"},
        {"function f($a, *$b) >> Integer { $b.each |$x| { return $x } $a } notice(f(1), f(1, 2, "
         "3))",
         "1 2"},
        {"$v = 2 notice(inline_epp('<% [1, $v].each |$n| { %><%= \"${n};\" %><% } %>'))", "1;2;"},
        {"notice(\"a\\n\" =~ /a\\z/, \"a\\n\" =~ /a\\Z/, \"a\\nb\" =~ /^b/, 'f' =~ /\\h/)",
         "false true true true"},
    };
    check(cases, COUNT_OF(cases));
}

static void types(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"type T = Variant[Integer[1, 3], Array[T, 1]] notice([1, [3]] =~ T, [[]] =~ T, 4 =~ T)",
         "true false false"},
        {"$s = Struct[{a => String[1], Optional[b] => Enum[x], c => Optional[Data]}]"
         "notice({a => 'é'} =~ $s, {a => 'é', b => 'X'} =~ $s, {a => 'é', d => 1} =~ $s)",
         "true false false"},
        {"class a (Optional[Integer] $n) { } class { a: n => '1' }",
         "-e:1: the parameter 'n' of Class[A] is a String, and does not match Optional[Integer]"},
        {"notice(1 =~ Strng)", "-e:1: there is no type Strng"},
    };
    check(cases, COUNT_OF(cases));
}

static void scopes_and_nodes(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"$v = top class a { $w = 1 notice($v, $::v) } class b inherits a { notice($w, $b::w) }"
         "node default { } node /web(\\d)/ { $v = $1 include b, a }",
         "7 top 1 1"},
        {"notice($trusted['hostname'], $nothing)", "-e:1: $nothing is not set web7"},
        {"node db1 { }", "no node block matches web7.example.test, and there is no `node default`"},
        {"$a = 1\n$a = 1", "-e:2: $a already has a value, and cannot get another"},
        {"class a inherits a { } include a", "-e:1: the class a inherits from itself"},
    };
    check(cases, COUNT_OF(cases));
}

static void resources(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"define d ($m = undef) { file { $name: mode => $m } } File { mode => 1, owner => o } d { "
         "a: ; b: m => 2 }",
         "file[a]{'owner': 'o'} file[b]{'mode': 2, 'owner': 'o'}"},
        {"@file { a: tag => x; b: ; c: } File <| tag == x or title == z |> { mode => 1 } -> "
         "File[c] realize File[c]",
         "file[a]{'tag': 'x', 'mode': 1} file[c] [[1, 2, False]]"},
        {"class a { file { f: mode => 1 } } class b inherits a { File[f] { mode +> 2 } } include b",
         "file[f]{'mode': [1, 2]}"},
        {"file { a: path => '/p', notify => 'File[b]'; b: require => File['/p/'] }",
         "file[a]{'path': '/p'} file[b] [[1, 2, True], [1, 2, False]]"},
        {"file { '/p': }\nfile { a: path => '/p' }", "-e:2: File[/p] is already declared at -e:1"},
        {"file { a: before => File[b] }",
         "-e:1: a relationship names File[b], which is never declared"},
        {"file { '/p/q': ; '/p//./q': }", "-e:1: File[/p//./q] is already declared at -e:1"},
        {"define d { notice($tag, $::clientcert) } d { a: tag => t }", "t web7.example.test"},
        {"file { a: schedule => daily }",
         "-e:1: File[a] has no parameter 'schedule' that is supported"},
        {"@@file { a: }", "-e:1: exported resources, such as this @@file, are not supported"},
    };
    check(cases, COUNT_OF(cases));
}

static void functions(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"notice(split('a,,b,,', ','), split('ab', ''), regsubst('a.b.c', '(\\w)\\.', '<\\1>', "
         "'G'), sprintf('%05d|%-3s|%.1f%%', '42', a, 1))",
         "[a, , b] [a, b] <a><b>c 00042|a  |1.0%"},
        {"notice(versioncmp('1.10', '1.9'), versioncmp('1.0', '1.0.1'), versioncmp('2-a', '2.a'))",
         "1 -1 -1"},
        {"notice(pick(undef, '', 0), unique([a, 'A', a]), sort([b, 'C']), deep_merge({a => {b => "
         "1}}, {a => {c => 2}}))",
         "0 [a, A] [C, b] {a => {b => 1, c => 2}}"},
        {"notice(Integer('0x10'), String([a]), Boolean(no), Hash([[a, 1]]), Sensitive(x), "
         "shellquote(a, \"b'c\"))",
         "16 ['a'] false {a => 1} Sensitive [value redacted] a \"b'c\""},
        {"notice(shellquote('$a', \"'$\", ''), shell_join(['a b', '', 'c=']))",
         "'$a' \"'\\$\" \"\" a\\ b '' c\\="},
        {"notice(split('a1b', /(\\d)/), max('10', '9'), min(b, a), delete_at([a, b], 0), count([a, "
         "undef]), range(0, 6, 3))",
         "[a, 1, b] 10 a [b] 1 [0, 3, 6]"},
        {"validate_absolute_path(['/a']) validate_re(ab, ['c', '^a']) notice(is_string('1'), "
         "is_integer('1'), is_hash({}))",
         "false true true"},
        {"validate_bool(true, 'true')", "-e:1: a String does not pass validate_bool"},
        {"$t = inline_epp('<%= $x %>', {x => Sensitive(s)}) notice($t, $t.unwrap, inline_epp(a))",
         "Sensitive [value redacted] s a"},
        {"notice(inline_epp('a <%# b %>c <%#- d %>e'))", "a ce"},
        {"file('/srv/keys/../other')", "-e:1: /srv/keys/../other climbs out of its folder"},
        {"notice('10.0.0.1/8' =~ Stdlib::IP::Address, '10.0.0.256' =~ Stdlib::IP::Address, 'etc' "
         "=~ Stdlib::Absolutepath)",
         "true false false"},
        {"ensure_resource(file, [a, a], {mode => 1}) ensure_resource(file, a, {mode => 2})",
         "-e:1: File[a] is already declared at -e:1"},
        {"join(a)", "-e:1: argument 1 of join is a String, and does not match Array"},
    };
    check(cases, COUNT_OF(cases));
}

static void erb(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"<% @h.sort.each do |k, v| -%>\n  <%- next if v.nil? -%>\n<%= k %>=<%= v %>;<% end %>",
         "a=[1, \"x\"];b=B;"},
        {"<% n = 0; Array(@h[\"a\"]).each { |x| n = n + 1 } %><%= \"#{n}!\" if n > 1 && @no.nil? "
         "%>",
         "2!"},
        {"<%= @h[\"b\"] == \"b\" ? 1 : @no || scope[\"::h\"].keys.map(&:upcase).join(\"-\") %><%# "
         "c %><%%",
         "B-A-C<%"},
        {"<% case @h[\"b\"] when 1, /B/ then %>y<% else %>n<% end %><%= "
         "scope.call_function(\"min\", [2, 1]) %>",
         "y1"},
        {"<%= has_variable?(\"h\") %> <%= has_variable?(\"i\") %>", "true false"},
        {"<% if defined? @h and !defined?(@i) %>y<% end %>", "y"},
        {"\n<% def f %>", "-e:1: the inline template:2: this ERB is more than is supported: 'def'"},
        {"<%= @h.delete(1) %>",
         "-e:1: the inline template:1: this ERB is more than is supported: the method 'delete'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        const char *code = arena_printf(
            arena, "$h = {b => 'B', a => [1, x], c => undef} notice(inline_template('%s'))",
            cases[i][0]);
        assert_string_equal(outcome(arena, code), cases[i][1]);
    }
}

static void runaway_code_is_stopped(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"function f() { f() } f()", "-e:1: calls nest too deeply; does one lead back to itself?"},
        {"define d { d { \"${title}x\": } } d { x: }",
         "defined types declare each other more than 1000 deep"},
        {"type A = A notice(1 =~ A)",
         "-e:1: the type A leads back to itself, or the value nests too deeply"},
    };
    check(cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions),
        cmocka_unit_test(types),
        cmocka_unit_test(scopes_and_nodes),
        cmocka_unit_test(resources),
        cmocka_unit_test(functions),
        cmocka_unit_test(erb),
        cmocka_unit_test(runaway_code_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
