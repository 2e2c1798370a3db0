#include "cli/check/playbook.h"

#include "ops/playbook/review.h"
#include "render/jinja/survey.h"
#include "render/playbook/dialect.h"
#include "render/playbook/plugins.h"
#include "render/playbook/words.h"

#define CONDITIONS "when until changed_when failed_when"

struct checker {
    struct report *report;
    struct project *project;
    struct jinja *jinja;
    struct value *seen; /* The templates that have been checked. */
};

/* Finds `lookup('name'` and `query('name'` by their looks. */
static void check_lookups(struct checker *c, struct place place, struct str text) {
    for (size_t i = 0; i + 2 < text.len; i++) {
        struct str before = str_slice(text, 0, i), rest = str_slice(text, i + 2, text.len), name;
        char quote = text.data[i + 1];
        if (text.data[i] == '(' && (quote == '\'' || quote == '"') &&
            (str_ends_with(before, STR("lookup")) || str_ends_with(before, STR("query"))) &&
            !str_ends_with(before, STR("_query")) && str_next_field(&rest, quote, &name) &&
            !playbook_find_lookup(name))
            report_add(c->report, place,
                       (struct finding){VERDICT_MISSING, "lookup",
                                        .name = arena_str(c->project->arena, name).data});
    }
}

/* `place` is where the text starts. */
static void check_text(struct checker *c, struct place place, struct str text) {
    static const char *const kinds[] = {[JINJA_LACKS_FILTER] = "filter",
                                        [JINJA_LACKS_TEST] = "test",
                                        [JINJA_LACKS_ARGUMENT] = "argument"};
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct jinja_survey survey = {0};
    struct error err;
    if (jinja_survey(c->jinja, arena, "template", text, &(struct jinja_facts){0}, &survey, &err) <
        0) {
        err.text[strcspn(err.text, "\n")] = 0;
        report_add(c->report, place,
                   (struct finding){VERDICT_UNDECIDED, "syntax", .name = err.text});
    }
    check_lookups(c, place, text);
    for (size_t i = 0; i < survey.use_count; i++) {
        const struct jinja_use *use = &survey.uses[i];
        if (kinds[use->kind])
            report_add(c->report, (struct place){place.file, place.line + use->line - 1, NULL},
                       (struct finding){VERDICT_MISSING, kinds[use->kind], .name = use->name});
    }
}

static void check_value(struct checker *c, const char *file, const struct value *value,
                        bool is_condition) {
    struct place place = {file, value->line, NULL};
    if (value->type == VALUE_STR && words_have_template(value->str))
        check_text(c, place, value->str);
    else if (value->type == VALUE_STR && is_condition)
        check_text(c, place, str_of(arena_printf(c->project->arena, "{{ %s }}", value->str.data)));
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        check_value(c, file, value->list.items[i], is_condition);
    for (size_t i = 0; value->type == VALUE_MAP && !vars_is_tagged(value) && i < value->map.len;
         i++) {
        const struct value_entry *entry = &value->map.entries[i];
        check_value(c, file, entry->value,
                    entry->key->type == VALUE_STR &&
                        words_include(CONDITIONS " that", entry->key->str));
    }
}

static int check_task(void *data, struct task *task) {
    struct checker *c = data;
    struct project *project = c->project;
    const char *source =
        value_get_text(task->args, strcmp(task->action, "template") ? "" : "src", NULL);
    const char *included = value_get_text(
        task->args, "file",
        value_get_text(task->args, WORDS_RAW, value_get_text(task->args, "name", "")));
    struct place place = {task->file, task->line, NULL};
    if (task_is_include(task) && words_have_template(str_of(included)))
        report_add(c->report, place,
                   (struct finding){VERDICT_UNDECIDED, "include", included,
                                    "its name is computed, so it is not read"});
    struct vars vars = {project, project->arena, .task = task};
    struct error ignored;
    const char *path = source ? vars_find_file(&vars, "templates", source, &ignored) : NULL;
    const struct value *text = path && !value_get(c->seen, path)
                                   ? project_read(project, project->arena, path, true, &ignored)
                                   : NULL;
    if (text) {
        value_set_bool(c->seen, path, true);
        check_text(c, (struct place){path, 1, NULL}, text->str);
    }
    return 0;
}

int check_playbook(struct report *report, const char *path, struct error *err) {
    struct arena *arena = report->arena;
    struct project *project = project_new(arena);
    struct checker c = {
        report, project,
        jinja_new(arena, &(struct jinja_options){.dialect = &playbook_dialect}, NULL),
        value_map(arena)};
    struct play_list plays = {0};
    project->form_of = review_form_of;
    if (playbook_settings_load(arena, &project->settings, err) < 0 ||
        playbook_load(project, path, &plays, err) < 0)
        return -1;
    for (size_t i = 0; i < plays.len; i++)
        if (review_play(project, plays.items[i], check_task, &c, err) < 0)
            return -1;
    for (size_t i = 0; i < project->lack_count; i++) {
        const struct lack *lack = &project->lacks[i];
        report_add(report, (struct place){lack->file, lack->line, lack->doubt},
                   (struct finding){VERDICT_MISSING, lack->kind, lack->name, lack->note});
    }
    const struct value *documents = project->documents;
    for (size_t i = 0; i < documents->map.len; i++)
        check_value(&c, documents->map.entries[i].key->str.data, documents->map.entries[i].value,
                    false);
    report->files_read += documents->map.len + c.seen->map.len;
    return 0;
}
