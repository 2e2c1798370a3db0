#include "base/buf.h"
#include "base/tests/unit.h"
#include "render/puppet/syntax.h"

#include <inttypes.h>

static void add_tree(struct buf *out, const struct pp_node *node) {
    static const char *const names[PP_RENDER + 1] = {

        [PP_INTERPOLATED] = "cat",
        [PP_ARRAY] = "array",
        [PP_HASH] = "hash",
        [PP_NOT] = "!",
        [PP_NEGATE] = "-",
        [PP_SPLAT] = "*",
        [PP_ACCESS] = "at",
        [PP_LAMBDA] = "lambda",
        [PP_IF] = "if",
        [PP_CASE] = "case",
        [PP_SELECTOR] = "?",
        [PP_RESOURCE] = "resource",
        [PP_DEFAULTS] = "defaults",
        [PP_OVERRIDE] = "override",
        [PP_COLLECTOR] = "collect",
        [PP_RENDER] = "print",
        [PP_VARIABLE] = "$",
        [PP_REGEX] = "/",
        [PP_STRING] = "'",
    };
    if (!node) {
        buf_add_char(out, '_');
    } else if (node->kind == PP_INT || node->kind == PP_BOOL) {
        buf_printf(out, "%" PRId64, node->integer);
    } else if (node->kind == PP_FLOAT) {
        buf_printf(out, "%g", node->real);
    } else {
        const char *name = node->kind == PP_BINARY ? puppet_op_text(node->op) : names[node->kind];
        bool is_leaf = node->kind <= PP_VARIABLE;
        buf_printf(out, "%s%s%s", is_leaf ? "" : "(", name ?: "", node->text.data);
        for (size_t i = 0; i < node->len; i++) {
            buf_add_text(out, out->data[out->len - 1] == '(' ? "" : " ");
            add_tree(out, node->parts[i]);
        }
        buf_add_text(out, is_leaf ? "" : ")");
    }
}

/* Each case is a text, and its statements or its error. */
static void check(const char *const cases[][2], size_t count, bool is_template) {
    for (size_t i = 0; i < count; i++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        CLEANUP(buf_free) struct buf text = {0};
        struct error err;
        const struct pp_node *tree =
            (is_template ? puppet_parse_epp : puppet_parse)(arena, str_of(cases[i][0]), "f", &err);
        if (tree)
            add_tree(&text, tree);
        assert_str_is(tree ? str_slice(buf_str(&text), 1, text.len - 1) : str_of(err.text),
                      cases[i][1]);
    }
}

static void operators_bind_as_in_puppet(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"$a = $b = 1 + 2 * -3", "(= $a (= $b (+ 1 (* 2 (- 3)))))"},
        {"!$a in $b or $c and $d == 010", "(or (in (! $a) $b) (and $c (== $d 8)))"},
        {"$a and $b == 1 ? { true => 0x10, }", "(and $a (? (== $b 1) 1 16))"},
        {"$a / 2 / 1.5e-3 =~ /a\\/\\d/", "(/ (/ $a 2) (=~ 0.0015 /a/\\d))"},
        {"$a = $b[0].c(1) |$x| { $x }\n[$d] = f(k => 1)",
         "(= $a (c (lambda ((x _ _)) _ ($x)) (at $b 0) 1)) (= (array $d) (f _ (hash k 1)))"},
        {"include a::b, ::c; notice Integer('1')",
         "(include _ a::b ::c) (notice _ (new _ Integer '1))"},
    };
    check(cases, COUNT_OF(cases), false);
}

static void resources_and_definitions(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"file { default: * => $h; 'a': unless => x-y, ; } ~> @exec { $t: }",
         "(~> (resource file default ((* $h)) 'a ((unless x-y))) (resource exec $t ()))"},
        {"File { a => 1 } File['x'] { a +> 2 } File <| a == b |> { c => 3 }",
         "(defaults File ((a 1))) (override (at File 'x) ((a 2))) (collect File (== a b) ((c 3)))"},
        {"class a (Array[String] $x = [],) inherits ::b { class { 'c': } }",
         "(a ((x (at Array String) (array))) ::b ((resource class 'c ())))"},
        {"node /^w/, a.b.c, default, { }", "((array /^w 'a.b.c default) ())"},
        {"if $a { } elsif B[1] { } else { } unless $c { }",
         "(if $a () (at B 1) () ()) (if (! $c) ())"},
        {"case $a { 1, /x/: { } /y/: { } }", "(case $a (array 1 /x) () (array /y) ())"},
        {"type A::B = Enum[a] $t = { type => type(1) }",
         "(A::B (at Enum a)) (= $t (hash type (type _ 1)))"},
    };
    check(cases, COUNT_OF(cases), false);
}

static void strings_and_heredocs(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"'a\\'\\n$x'", "'a'\\n$x"},
        {"\"\\u00e9\\u{41}\\d\\$x $\"", "'éA\\d$x $"},
        {"\"$a::b-${1}${c['k']}${f(\"${node}\")}${$d + 1}\"",
         "(cat $a::b '- $1 (at $c 'k) (f _ (cat $node)) (+ $d 1))"},
        {"\xef\xbb\xbf$a = [@(A), @(\"B\"/L)] # both\r\n  x\\n\r\n  | A\r\n ${y}\\\r\n z\r\n |- "
         "B\r\n$b = 1",
         "(= $a (array 'x\\n\n (cat $y 'z))) (= $b 1)"},
    };
    check(cases, COUNT_OF(cases), false);
}

static void templates(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"<%- | $a = f() | -%>\r\n<%# no -%>\nx<%%<%= $a -%> \n  <%- if $a { %>y<% } # no %>",
         "((a _ (f _))) ((print 'x<%) (print $a) (if $a ((print 'y))))"},
        {"a\n<%= 1", "f:2: the last tag is not closed"},
    };
    check(cases, COUNT_OF(cases), true);
}

static void errors_name_the_line(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"\nfile { 'a': b => c d => 1 }", "f:2: there is 'd' where it needs ',' or '}'"},
        {"file { ensure => a }", "f:1: this resource needs a title and a colon"},
        {"$a = @(E)\n\nE\n$b = \"\n", "f:4: this string has no end"},
        {"inclde a", "f:1: the word inclde has no effect here"},
        {"$a::b = 08", "f:1: only a variable of this scope can be assigned to"},
        {"$a = 08", "f:1: 08 is not a number, or is out of range"},
        {"if $a {", "f:1: the text ends where it needs '}'"},
    };
    check(cases, COUNT_OF(cases), false);
}

static void depth_is_limited(UNUSED void **state) {
    static const char *const units[] = {"[",        "!",      "\"${",     "1+",
                                        "$a[1].b[", "if 1 {", "a{1:b=>(", "$a="};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        CLEANUP(buf_free) struct buf text = {0};
        struct error err;
        for (int count = 0; count < 100000; count++)
            buf_add_text(&text, units[i]);
        assert_null(puppet_parse(arena, buf_str(&text), "f", &err));
        assert_mentions(err.text, "er than 100");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_puppet), cmocka_unit_test(resources_and_definitions),
        cmocka_unit_test(strings_and_heredocs),        cmocka_unit_test(templates),
        cmocka_unit_test(errors_name_the_line),        cmocka_unit_test(depth_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
