#include "cli/check/report.h"

#include <inttypes.h>

static const struct {
    const char *key, *title, *tally;
    enum color color;
} sections[VERDICT_COUNT] = {
    [VERDICT_MISSING] = {"missing", "Missing", "missing", COLOR_RED},
    [VERDICT_UNDECIDED] = {"undecided", "Not decided without running it", "undecided",
                           COLOR_YELLOW},
    [VERDICT_OTHER_SYSTEM] = {"other_systems", "For other systems", "for other systems",
                              COLOR_CYAN},
    [VERDICT_IGNORED] = {"ignored", "Ignored with a warning", "ignored", COLOR_CYAN},
};

struct report *report_new(struct arena *arena) {
    struct report *report = arena_alloc(arena, sizeof *report);
    report->arena = arena;
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        report->findings[i] = value_map(arena);
    return report;
}

/* Findings and places are kept under keys that sort as they are to be shown. */
static struct value *entry_for(struct report *report, struct finding finding) {
    CLEANUP(freep)
    char *key = xasprintf("%s\n%s\n%s", finding.kind, finding.name, finding.note ?: "");
    struct value *entry = value_get(report->findings[finding.verdict], key);
    if (entry)
        return entry;
    value_set(report->findings[finding.verdict], key, entry = value_map(report->arena));
    value_set_text(entry, "kind", finding.kind);
    value_set_text(entry, "name", finding.name);
    value_set_text(entry, "note", finding.note ?: "");
    value_set(entry, "places", value_map(report->arena));
    return entry;
}

void report_add(struct report *report, struct place place, struct finding finding) {
    if (place.doubt && finding.verdict == VERDICT_MISSING)
        finding = (struct finding){VERDICT_UNDECIDED, finding.kind, finding.name, place.doubt};
    CLEANUP(freep) char *key = xasprintf("%s\n%010u", place.file, place.line);
    struct value *where = value_map(report->arena);
    value_set_text(where, "file", place.file);
    value_set_int(where, "line", place.line);
    value_set(value_get(entry_for(report, finding), "places"), key, where);
}

bool report_has(const struct report *report, enum verdict verdict) {
    return report->findings[verdict]->map.len;
}

static struct value *sorted_values(struct arena *arena, const struct value *map) {
    CLEANUP(freep) struct value_entry *entries = value_sorted_entries(map);
    struct value *list = value_list(arena);
    for (size_t i = 0; i < map->map.len; i++)
        value_append(list, value_copy(arena, entries[i].value));
    return list;
}

struct value *report_data(const struct report *report) {
    struct value *data = value_map(report->arena);
    value_set_int(data, "files_read", (int64_t)report->files_read);
    for (size_t i = 0; i < VERDICT_COUNT; i++) {
        struct value *list = sorted_values(report->arena, report->findings[i]);
        for (size_t k = 0; k < list->list.len; k++) {
            struct value *entry = list->list.items[k];
            value_set(entry, "places", sorted_values(report->arena, value_get(entry, "places")));
        }
        value_set(data, sections[i].key, list);
    }
    return data;
}

static void print_finding(struct output *out, const struct value *finding) {
    const struct value *note = value_get(finding, "note"), *places = value_get(finding, "places");
    buf_printf(&out->text, "  %s ", value_get_text(finding, "kind", ""));
    output_add_value(out, value_get(finding, "name"));
    if (value_truthy(note)) {
        buf_add_text(&out->text, " (");
        output_add_value(out, note);
        buf_add_char(&out->text, ')');
    }
    for (size_t i = 0; i < places->list.len; i++) {
        int64_t line = value_get_int(places->list.items[i], "line", 0);
        buf_add_text(&out->text, "\n      ");
        output_add_value(out, value_get(places->list.items[i], "file"));
        if (line)
            buf_printf(&out->text, ":%" PRId64, line);
    }
    buf_add_char(&out->text, '\n');
}

/* What matters most comes last, next to the prompt. */
void report_print(const struct report *report, struct output *out) {
    const struct value *data = report_data(report);
    for (size_t i = VERDICT_COUNT; i-- > 0;) {
        const struct value *findings = value_get(data, sections[i].key);
        if (!findings->list.len)
            continue;
        output_color(out, sections[i].color);
        buf_printf(&out->text, "%s:", sections[i].title);
        output_color(out, COLOR_NONE);
        buf_add_char(&out->text, '\n');
        for (size_t k = 0; k < findings->list.len; k++)
            print_finding(out, findings->list.items[k]);
        buf_add_char(&out->text, '\n');
    }
    buf_printf(&out->text, "Read %zu file%s", report->files_read,
               report->files_read == 1 ? "" : "s");
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        buf_printf(&out->text, "%s %zu %s", i ? "," : ":", report->findings[i]->map.len,
                   sections[i].tally);
    buf_add_text(&out->text, ".\n");
}
