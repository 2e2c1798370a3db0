#include "cli/check/python.h"

#include "base/regex.h"

#include <assert.h>

#define QUOTED(pattern) "[\"'](" pattern ")[\"']"

static struct regex *compile(struct arena *arena, const char *pattern) {
    struct error err;
    struct regex *regex = regex_compile(arena, str_of(pattern), REGEX_MULTILINE, &err);
    assert(regex);
    return regex;
}

/* The first group of each match, as a list of strings that have their `line`. */
static struct value *find_all(struct arena *arena, const char *pattern, struct str source) {
    struct regex *regex = compile(arena, pattern);
    struct value *found = value_list(arena);
    struct regex_cursor cursor = {0};
    struct error ignored;
    uint32_t line = 1;
    for (const char *counted = source.data; regex_next(regex, source, &cursor, &ignored) > 0;) {
        struct str group = regex_group(regex, 1);
        for (; counted < group.data; counted++)
            line += *counted == '\n';
        struct value *text = value_str(arena, group);
        text->line = line;
        value_append(found, text);
    }
    return found;
}

static struct str first_or(const struct value *found, struct str fallback) {
    return found->list.len ? found->list.items[0]->str : fallback;
}

static void add_functions(struct judge *judge, enum callable callable, struct str module,
                          const struct value *names) {
    for (size_t i = 0; i < names->list.len; i++)
        judge_add_custom(judge, callable, module, names->list.items[i]->str.data);
}

void check_python_module(struct judge *judge, enum callable callable, struct str name,
                         struct str source) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    name = first_or(find_all(arena, "^__virtualname__ *= *" QUOTED("\\w+"), source), name);
    struct str chooser = first_or(
        find_all(arena, "^def __virtual__\\b.*\\n((?:[ \\t\\r].*\\n|\\n)*+)", source), STR(""));
    name = first_or(find_all(arena, "\\breturn +" QUOTED("\\w+"), chooser), name);
    struct str aliases =
        first_or(find_all(arena, "^__func_alias__ *= *(\\{[^{}]*\\})", source), STR(""));
    judge_add_custom(judge, callable, name, NULL);
    add_functions(judge, callable, name, find_all(arena, "^def +([A-Za-z]\\w*)", source));
    add_functions(judge, callable, name, find_all(arena, ": *" QUOTED("\\w+"), aliases));
}

/* What the host offers of Salt's library is a table in Python, which only a run can read. */
static void report_imports(struct judge *judge, struct place place, const struct value *names) {
    for (size_t i = 0; i < names->list.len; i++) {
        place.line = names->list.items[i]->line;
        judge_report(judge, place,
                     (struct finding){VERDICT_UNDECIDED, "import", names->list.items[i]->str.data,
                                      "only a part of Salt's library is offered"});
    }
}

void check_python_calls(struct judge *judge, struct place place, struct str source) {
    static const char *const patterns[CALLABLE_COUNT] = {
        [CALLABLE_FUNCTION] = "^[ \\t]*#.*(*SKIP)(*FAIL)|__salt__\\[" QUOTED("\\w+\\.\\w+") "\\]",
        [CALLABLE_STATE] = "^[ \\t]*#.*(*SKIP)(*FAIL)|__states__\\[" QUOTED("\\w+\\.\\w+") "\\]",
    };
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    report_imports(judge, place,
                   find_all(arena, "^[ \\t]*(?:import|from) +(salt\\b[\\w.]*)", source));
    for (enum callable callable = 0; callable < CALLABLE_COUNT; callable++) {
        const struct value *names = find_all(arena, patterns[callable], source);
        for (size_t i = 0; i < names->list.len; i++) {
            place.line = names->list.items[i]->line;
            judge_name(judge, place, callable, names->list.items[i]->str.data);
        }
    }
}
