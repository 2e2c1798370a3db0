#include "cli/check/sls.h"

#include "agent/grains.h"
#include "base/utf8.h"
#include "cli/check/python.h"
#include "cli/check/states.h"
#include "conf/yaml.h"
#include "render/jinja/survey.h"

#include <stdlib.h>

struct reading {
    const struct sls_reader *reader;
    struct arena *arena;
    enum sls_role role;
    struct place place;
    struct str folder;
    struct value *probed; /* The set of the functions that the template asks about. */
};

bool check_pipeline(struct judge *judge, struct place place, struct str pipeline) {
    bool is_sound = true;
    for (struct str name; renderer_next_stage(&pipeline, &name);) {
        if (renderer_has_stage(name))
            continue;
        CLEANUP(freep) char *shown = str_dup(name);
        judge_report(judge, place, (struct finding){VERDICT_MISSING, "renderer", shown, NULL});
        is_sound = false;
    }
    return is_sound;
}

static bool has_stage(struct str pipeline, const char *wanted) {
    for (struct str name; renderer_next_stage(&pipeline, &name);)
        if (str_is(name, wanted))
            return true;
    return false;
}

static void report_at(const struct reading *r, uint32_t line, struct finding finding) {
    judge_report(r->reader->judge, (struct place){r->place.file, line, r->place.doubt}, finding);
}

/* Reads "./" and "../" as an import does. */
static void note_template(const struct reading *r, struct value *list, const char *name) {
    bool is_relative = false;
    struct str folder = r->folder;
    for (size_t dots; (dots = strspn(name, ".")) && dots <= 2 && name[dots] == '/';
         name += dots + 1) {
        const char *slash = memrchr(folder.data, '/', folder.len);
        if (dots == 2)
            folder.len = slash ? (size_t)(slash - folder.data) : 0;
        is_relative = true;
    }
    folder.len *= is_relative;
    value_append(list, value_printf(list->list.arena, "%.*s%s%s", STR_ARG(folder),
                                    folder.len ? "/" : "", name));
}

/* No other dialect of Jinja has `salt`, so a call leaves no doubt that this is a template. */
static void check_call(const struct reading *r, const struct jinja_use *use) {
    const char *doubt = "missing, but the template first asks whether it is there";
    struct place place = {r->place.file, use->line, value_get(r->probed, use->name) ? doubt : NULL};
    judge_call(r->reader->judge, place, use->name, use->positional, use->keywords);
}

static void check_use(const struct reading *r, const struct jinja_use *use) {
    static const char *const kinds[] = {[JINJA_LACKS_FILTER] = "filter",
                                        [JINJA_LACKS_TEST] = "test",
                                        [JINJA_LACKS_ARGUMENT] = "argument"};
    switch (use->kind) {
    case JINJA_PROBES_FUNCTION:
        value_set(r->probed, use->name, r->probed);
        check_call(r, use);
        break;
    case JINJA_USES_FUNCTION:
        check_call(r, use);
        break;
    case JINJA_IMPORTS_TEMPLATE:
        note_template(r, r->reader->templates, use->name);
        break;
    case JINJA_INCLUDES_TEMPLATE:
        note_template(r,
                      r->role == SLS_STATES || r->role == SLS_INCLUDED ? r->reader->included
                                                                       : r->reader->templates,
                      use->name);
        break;
    case JINJA_LACKS_METHOD:
        report_at(r, use->line,
                  (struct finding){VERDICT_UNDECIDED, "method", use->name,
                                   "no string, list or map has it"});
        break;
    default:
        report_at(r, use->line,
                  (struct finding){VERDICT_MISSING, kinds[use->kind], use->name, NULL});
    }
}

static void check_sketch(const struct reading *r, const struct sketch *root, bool is_fragment) {
    check_states(&(struct state_reader){r->reader->judge, r->arena, r->place, is_fragment,
                                        r->reader->templates},
                 root);
}

/* JSON is YAML too, and only YAML's reader tells lines. */
static void check_plain(const struct reading *r, struct str text) {
    struct yaml_position failed_at = {0};
    struct error err;
    struct value *data = yaml_load(r->arena, text, NULL, &failed_at, &err);
    if (!data)
        report_at(r, (uint32_t)failed_at.line,
                  (struct finding){VERDICT_MISSING, "syntax", "of YAML", err.text});
    else if (r->role == SLS_STATES)
        check_sketch(r, sketch_of_data(r->arena, data), false);
}

/* The error reads ":LINE: cause", and then shows the line. */
static void report_syntax(const struct reading *r, struct error *err) {
    char *cause;
    uint32_t line = (uint32_t)strtoul(err->text + 1, &cause, 10);
    cause += strspn(cause, ": ");
    cause[strcspn(cause, "\n")] = '\0';
    report_at(r, line, (struct finding){VERDICT_MISSING, "syntax", "of Jinja", cause});
}

static int check_jinja(const struct reading *r, struct str text, struct jinja_survey *survey) {
    struct error err;
    const struct jinja *jinja = renderer_jinja(r->reader->renderer, r->role >= SLS_DATA, &err);
    if (!jinja) {
        report_at(r, 0, (struct finding){VERDICT_MISSING, "setting", "of Jinja", err.text});
        return -1;
    }
    struct value *texts = value_map(r->arena);
    value_set_str(texts, "tpldir", r->folder.len ? r->folder : STR("."));
    value_set_str(texts, "slspath", r->folder);
    struct jinja_facts known = {texts, grains_salt_version(r->arena)};
    if (jinja_survey(jinja, r->arena, "", text, &known, survey, &err) < 0) {
        if (!r->place.doubt || str_find(text, STR("salt[")) >= 0)
            report_syntax(r, &err);
        return -1;
    }
    for (size_t i = 0; i < survey->use_count; i++)
        check_use(r, &survey->uses[i]);
    for (size_t i = 0; r->role != SLS_DATA && !r->place.doubt && i < survey->macros->list.len; i++)
        check_sketch(r, sketch_of_outline(r->arena, survey->macros->list.items[i]), true);
    return 0;
}

static void check_data(const struct reading *r, struct str text) {
    const struct value *settings = renderer_host(r->reader->renderer)->settings;
    struct str pipeline = renderer_pipeline(settings, NULL, text);
    struct jinja_survey survey = {.is_plain = true};
    bool is_own = str_starts_with(text, STR("#!")); /* Else the setting has been checked. */
    if (is_own &&
        !check_pipeline(r->reader->judge, (struct place){r->place.file, 1, NULL}, pipeline))
        return;
    if (has_stage(pipeline, "py")) {
        report_at(
            r, 1,
            (struct finding){VERDICT_UNDECIDED, "renderer", "py", "a program makes the data"});
        check_python_calls(r->reader->judge, r->place, text);
    }
    if ((has_stage(pipeline, "jinja") && check_jinja(r, text, &survey) < 0) ||
        !(has_stage(pipeline, "yaml") || has_stage(pipeline, "json")))
        return;
    if (survey.is_plain)
        check_plain(r, text);
    else if (r->role == SLS_STATES)
        check_sketch(r, sketch_of_outline(r->arena, survey.outline), false);
}

void check_sls(const struct sls_reader *reader, enum sls_role role, const char *path,
               const char *file, struct str text) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *slash = strrchr(path, '/');
    struct reading r = {
        reader,
        arena,
        role,
        {file, 0, role == SLS_MAYBE_TEMPLATE ? "missing, if the file is a template" : NULL},
        str_bytes(path, slash ? (size_t)(slash - path) : 0),
        value_map(arena)};
    struct jinja_survey survey = {0};
    text = utf8_without_bom(text);
    bool is_binary = str_find(text, STR("\0")) >= 0;
    if (role >= SLS_DATA && (is_binary || !utf8_valid(text)))
        report_at(&r, 0, (struct finding){VERDICT_MISSING, "encoding", "other than UTF-8", NULL});
    else if (role >= SLS_DATA)
        check_data(&r, text);
    else if (!is_binary && check_jinja(&r, text, &survey) == 0 && role == SLS_INCLUDED)
        check_sketch(&r, sketch_of_outline(arena, survey.outline), true);
}
