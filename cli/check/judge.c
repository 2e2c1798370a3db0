#include "cli/check/judge.h"

#include "agent/state.h"
#include "base/glob.h"
#include "render/jinja/survey.h"

static const char *const kinds[CALLABLE_COUNT] = {"function", "state"};

/* Salt's modules that load only on another system. */
static const struct {
    const char *pattern, *system;
} foreign_modules[] = {
    {"win_*", "Windows"},     {"chocolatey", "Windows"},   {"reg", "Windows"},
    {"lgpo*", "Windows"},     {"dism", "Windows"},         {"dsc", "Windows"},
    {"psget", "Windows"},     {"wua", "Windows"},          {"wusa", "Windows"},
    {"winrepo", "Windows"},   {"powercfg", "Windows"},     {"certutil", "Windows"},
    {"cyg", "Windows"},       {"task", "Windows"},         {"shortcut", "Windows"},
    {"macpackage", "macOS"},  {"macdefaults", "macOS"},    {"assistive", "macOS"},
    {"keychain", "macOS"},    {"softwareupdate", "macOS"}, {"xattr", "macOS"},
    {"sysrc", "FreeBSD"},     {"ports", "FreeBSD"},        {"jail", "FreeBSD"},
    {"poudriere", "FreeBSD"}, {"freebsd*", "FreeBSD"},     {"pkgng", "FreeBSD"},
};

static struct str module_of(const char *name) {
    return str_bytes(name, strcspn(name, "."));
}

static void add_to(struct value *set, struct str name) {
    value_put(set, value_str(set->map.arena, name), set);
}

struct judge *judge_new(struct report *report) {
    struct arena *arena = report->arena;
    struct judge *judge = arena_alloc(arena, sizeof *judge);
    judge->report = report;
    for (size_t i = 0; i < CALLABLE_COUNT; i++) {
        judge->custom[i] = value_map(arena);
        judge->custom_modules[i] = value_map(arena);
        judge->modules[i] = value_map(arena);
    }
    size_t count;
    const struct function_def *const *functions = function_list(&count);
    for (size_t i = 0; i < count; i++)
        add_to(judge->modules[CALLABLE_FUNCTION], module_of(functions[i]->name));
    for (const struct state_def **state = state_list(arena); *state; state++)
        add_to(judge->modules[CALLABLE_STATE], module_of((*state)->name));
    return judge;
}

void judge_add_custom(struct judge *judge, enum callable callable, struct str module,
                      const char *function) {
    add_to(judge->custom_modules[callable], module);
    if (function)
        add_to(judge->custom[callable],
               str_of(arena_printf(judge->report->arena, "%.*s.%s", STR_ARG(module), function)));
}

bool judge_is_computed(const char *text) {
    return strstr(text, JINJA_HOLE);
}

void judge_report(struct judge *judge, struct place place, struct finding finding) {
    CLEANUP(buf_free) struct buf shown = {0};
    const char *rest = finding.name;
    for (const char *hole; (hole = strstr(rest, JINJA_HOLE)); rest = hole + strlen(JINJA_HOLE))
        buf_printf(&shown, "%.*s{{ }}", (int)(hole - rest), rest);
    buf_add_text(&shown, rest);
    finding.name = buf_text(&shown);
    report_add(judge->report, place, finding);
}

static const char *system_of(const char *name) {
    CLEANUP(freep) char *module = str_dup(module_of(name));
    for (size_t i = 0; i < COUNT_OF(foreign_modules); i++)
        if (glob_matches(foreign_modules[i].pattern, module))
            return foreign_modules[i].system;
    return NULL;
}

bool judge_knows_module(const struct judge *judge, enum callable callable, const char *name) {
    return value_find_str(judge->modules[callable], module_of(name)) ||
           value_find_str(judge->custom_modules[callable], module_of(name)) || system_of(name);
}

static bool is_built_in(enum callable callable, const char *name) {
    struct error ignored;
    return callable == CALLABLE_STATE ? state_find(str_of(name), &ignored) != NULL
                                      : function_find(str_of(name)) != NULL;
}

static struct finding judge_absent(const struct judge *judge, enum callable callable,
                                   const char *name) {
    const char *kind = kinds[callable];
    bool module_is_computed = str_find(module_of(name), STR(JINJA_HOLE)) >= 0;
    if (value_find_str(judge->custom_modules[callable], module_of(name)))
        return (struct finding){VERDICT_UNDECIDED, kind, name,
                                "the tree's own module does not plainly define it"};
    if (system_of(name))
        return (struct finding){VERDICT_OTHER_SYSTEM, kind, name, system_of(name)};
    if (module_is_computed ||
        (judge_is_computed(name) && judge_knows_module(judge, callable, name)))
        return (struct finding){VERDICT_UNDECIDED, kind, name, "Jinja computes the name"};
    return (struct finding){VERDICT_MISSING, kind, name, NULL};
}

bool judge_name(struct judge *judge, struct place place, enum callable callable, const char *name) {
    if (value_get(judge->custom[callable], name))
        return false;
    if (is_built_in(callable, name))
        return true;
    judge_report(judge, place, judge_absent(judge, callable, name));
    return false;
}

/* The row of that name, else the one that takes any keyword, else NULL. */
static const struct arg_spec *row_for(struct arg_rows rows, const char *name) {
    const struct arg_spec *any = NULL;
    for (size_t i = 0; i < rows.len; i++) {
        const struct arg_spec *row = &rows.items[i];
        if (row->type == ARG_KEYWORDS)
            any = row;
        else if (row->type != ARG_VARARGS &&
                 (strcmp(row->name, name) == 0 || (row->alias && strcmp(row->alias, name) == 0)))
            return row;
    }
    return any;
}

void judge_argument(struct judge *judge, struct place place, const char *owner,
                    const struct arg_spec *spec, struct value_entry argument,
                    enum verdict if_unknown) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const char *name = args_as_str(scratch, argument.key).data;
    const struct arg_spec *row = row_for(args_rows(scratch, spec), name);
    struct finding finding = {if_unknown, "argument", arena_printf(scratch, "%s: %s", owner, name),
                              NULL};
    if (judge_is_computed(name)) {
        finding.verdict = VERDICT_UNDECIDED;
        finding.note = "Jinja computes arguments";
    } else if (row && row->type == ARG_REFUSED && args_as_bool(argument.value)) {
        bool is_computed = value_is_text(argument.value, JINJA_HOLE);
        finding.verdict = is_computed ? VERDICT_UNDECIDED : VERDICT_MISSING;
        finding.note = is_computed ? "missing, unless Jinja makes it false or None" : NULL;
    } else if (row || str_starts_with(str_of(name), STR("__"))) {
        return;
    }
    judge_report(judge, place, finding);
}

static bool takes_by_position(const struct arg_spec *spec, size_t count) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct arg_rows rows = args_rows(scratch, spec);
    for (size_t i = 0; count && i < rows.len; i++)
        count = rows.items[i].type == ARG_VARARGS ? 0 : count - args_is_positional(&rows.items[i]);
    return count == 0;
}

void judge_call(struct judge *judge, struct place place, const char *name, size_t positional,
                const struct value *keywords) {
    if (!judge_name(judge, place, CALLABLE_FUNCTION, name))
        return;
    const struct arg_spec *spec = function_find(str_of(name))->args;
    if (!takes_by_position(spec, positional)) {
        CLEANUP(freep) char *shown = xasprintf("%s: number %zu by position", name, positional);
        judge_report(judge, place, (struct finding){VERDICT_MISSING, "argument", shown, NULL});
    }
    for (size_t i = 0; keywords && i < keywords->map.len; i++)
        judge_argument(judge, place, name, spec, keywords->map.entries[i], VERDICT_MISSING);
}
