#include "cli/playbook_output.h"

#include "agent/fs/diff.h"
#include "base/json.h"
#include "base/utf8.h"
#include "render/playbook/words.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    BANNER_COLUMNS = 79,
    INDENT = 4,
};

static const struct {
    const char *word, *ad_hoc_word;
    enum color color;
} statuses[] = {
    [STATUS_OK] = {"ok", "SUCCESS", COLOR_GREEN},
    [STATUS_CHANGED] = {"changed", "CHANGED", COLOR_YELLOW},
    [STATUS_SKIPPED] = {"skipping", "SKIPPED", COLOR_CYAN},
    [STATUS_FAILED] = {"fatal", "FAILED!", COLOR_RED},
    [STATUS_UNREACHABLE] = {"fatal", "UNREACHABLE!", COLOR_LIGHT_RED},
};

void playbook_output_say(struct playbook_output *output, enum color color, const char *format,
                         ...) {
    struct output *out = &output->cli->out;
    CLEANUP(buf_free) struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (color)
        output_color(out, color);
    utf8_add_harmless(&out->text, buf_str(&text), "\t\n");
    if (color)
        output_color(out, COLOR_NONE);
}

static void banner(struct playbook_output *output, const char *text) {
    struct buf *out = &output->cli->out.text;
    size_t columns = 0;
    for (struct str rest = str_of(text); rest.len; utf8_next(&rest))
        columns++;
    playbook_output_say(output, COLOR_NONE, "\n%s ", text);
    buf_repeat(out, '*', BANNER_COLUMNS - MIN(columns, BANNER_COLUMNS - 3));
    buf_add_char(out, '\n');
}

static void show_heading(struct playbook_output *output) {
    if (output->heading)
        banner(output, output->heading);
    free(output->heading);
    output->heading = NULL;
}

void playbook_output_hear(void *data, enum run_news news, const char *text) {
    static const char *const headings[] = {"PLAY", "TASK", "RUNNING HANDLER"};
    struct playbook_output *output = data;
    const struct playbook_settings *settings = output->settings;
    if (news == NEWS_IDLE)
        output_flush(&output->cli->out);
    if (news == NEWS_IDLE || output->is_ad_hoc)
        return;
    if (news <= NEWS_HANDLER) {
        free(output->heading);
        output->heading = xasprintf("%s [%s]", headings[news], text);
    }
    if (news == NEWS_PLAY || news > NEWS_HANDLER ||
        (settings->display_ok_hosts && settings->display_skipped_hosts))
        show_heading(output);
    if (news == NEWS_NO_HOSTS)
        playbook_output_say(output, COLOR_CYAN, "skipping: no hosts matched\n");
    else if (news == NEWS_NO_HOSTS_LEFT)
        banner(output, "NO MORE HOSTS LEFT");
    else if (news == NEWS_INCLUDED)
        playbook_output_say(output, COLOR_CYAN, "included: %s\n", text);
    else if (news == NEWS_RETRY || news == NEWS_PAUSE)
        playbook_output_say(output, COLOR_NONE, "%s%s\n",
                            news == NEWS_RETRY ? "FAILED - RETRYING: " : "", text);
}

static const char *side_of(struct arena *arena, const struct value *diff, const char *side) {
    const struct value *value = value_get(diff, side);
    if (!value || value->type == VALUE_NULL || value->type == VALUE_STR)
        return value_get_text(diff, side, "");
    CLEANUP(buf_free) struct buf json = {0};
    json_add(&json, value,
             &(struct json_style){.multiline = true, .indent = INDENT, .sort_keys = true});
    return arena_printf(arena, "%s\n", buf_text(&json));
}

static void show_diff(struct playbook_output *output, struct arena *arena,
                      const struct value *diff) {
    CLEANUP(buf_free) struct buf hunks = {0};
    diff_add(&hunks, str_of(side_of(arena, diff, "before")), str_of(side_of(arena, diff, "after")));
    const char *before = value_get_text(diff, "before_header", NULL);
    const char *after = value_get_text(diff, "after_header", NULL);
    if (hunks.len) {
        playbook_output_say(output, COLOR_RED, "--- before%s%s\n", before ? ": " : "",
                            before ?: "");
        playbook_output_say(output, COLOR_GREEN, "+++ after%s%s\n", after ? ": " : "", after ?: "");
        buf_consume(&hunks, strlen(DIFF_HEAD));
    }
    buf_add_text(&hunks, value_get_text(diff, "prepared", ""));
    for (struct str rest = buf_str(&hunks), line; str_next_field(&rest, '\n', &line);) {
        char first = line.len ? line.data[0] : ' ';
        playbook_output_say(output,
                            first == '+'   ? COLOR_GREEN
                            : first == '-' ? COLOR_RED
                                           : COLOR_NONE,
                            "%.*s\n", STR_ARG(line));
    }
    if (hunks.len)
        playbook_output_say(output, COLOR_NONE, "\n");
}

static const char *as_json(struct arena *arena, const struct task_report *report, bool multiline) {
    const char *hidden =
        strcmp(report->task->action, "debug") == 0 && report->status != STATUS_FAILED
            ? "failed skipped changed ansible_loop_var ansible_index_var"
            : "failed skipped diff";
    const char *loop_var = value_get_text(report->result, "ansible_loop_var", "");
    bool only_message = report->is_for_show && strcmp(report->task->action, "debug") == 0 &&
                        value_get(report->result, "msg");
    struct value *shown = value_map(arena);
    for (size_t i = 0; i < report->result->map.len; i++) {
        const struct value_entry *entry = &report->result->map.entries[i];
        struct str key = str_of(words_as_text(arena, entry->key));
        if (only_message ? str_is(key, "msg")
                         : !words_include(hidden, key) || str_is(key, loop_var))
            value_put(shown, entry->key, entry->value);
    }
    CLEANUP(buf_free) struct buf json = {0};
    json_add(&json, shown,
             &(struct json_style){.multiline = multiline, .indent = INDENT, .sort_keys = true});
    return arena_str(arena, buf_str(&json)).data;
}

static void show_command(struct playbook_output *output, const struct task_report *report) {
    const struct value *result = report->result;
    enum color color = statuses[report->status].color;
    const char *word =
        report->status == STATUS_FAILED ? "FAILED" : statuses[report->status].ad_hoc_word;
    const char *out = value_get_text(result, "stdout", ""),
               *errors = value_get_text(result, "stderr", "");
    playbook_output_say(output, color, "%s | %s | rc=%lld ", report->host, word,
                        (long long)value_get_int(result, "rc", -1));
    if (!output->one_line) {
        playbook_output_say(output, color, ">>\n%s%s%s\n", out, errors,
                            value_get_text(result, "msg", ""));
        return;
    }
    CLEANUP(freep)
    char *line = xasprintf("| (stdout) %s%s%s", out, *errors ? " (stderr) " : "", errors);
    for (struct str rest = str_of(line), part; str_next_field(&rest, '\n', &part);)
        playbook_output_say(output, color, "%.*s%s", STR_ARG(part), rest.len ? "\\n" : "\n");
}

static void show_ad_hoc(struct playbook_output *output, struct arena *arena,
                        const struct task_report *report) {
    const char *word = statuses[report->status].ad_hoc_word;
    enum color color = statuses[report->status].color;
    if (report->status == STATUS_SKIPPED)
        playbook_output_say(output, color, "%s | %s\n", report->host, word);
    else if (report->status != STATUS_UNREACHABLE &&
             words_include("command shell raw", str_of(report->task->action)))
        show_command(output, report);
    else
        playbook_output_say(output, color, "%s | %s => %s\n", report->host, word,
                            as_json(arena, report, !output->one_line));
}

static void show_result(struct playbook_output *output, struct arena *arena,
                        const struct task_report *report) {
    enum color color = statuses[report->status].color;
    bool failed = report->status >= STATUS_FAILED, skipped = report->status == STATUS_SKIPPED;
    const char *host = report->delegate && strcmp(report->delegate, report->host) != 0 && !skipped
                           ? arena_printf(arena, "%s -> %s", report->host, report->delegate)
                           : report->host;
    playbook_output_say(output, color, "%s: [%s]",
                        failed && report->item ? "failed" : statuses[report->status].word, host);
    if (report->item)
        playbook_output_say(output, color, "%s (item=%s)%s", failed ? "" : " =>", report->item,
                            skipped ? " " : "");
    else if (failed)
        playbook_output_say(output, color, ": %s", statuses[report->status].ad_hoc_word);
    bool for_show = report->is_for_show && !skipped;
    if (failed || for_show || output->verbosity)
        playbook_output_say(output, color, " => %s",
                            as_json(arena, report, for_show || output->verbosity > 2));
    playbook_output_say(output, COLOR_NONE, "\n");
}

static bool is_shown(const struct playbook_output *output, const struct task_report *report) {
    if (report->status == STATUS_SKIPPED)
        return output->settings->display_skipped_hosts;
    if (report->had_items)
        return false;
    return report->status != STATUS_OK ||
           (output->settings->display_ok_hosts && !task_is_include(report->task));
}

void playbook_output_report(void *data, const struct task_report *report) {
    struct playbook_output *output = data;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    if (output->is_ad_hoc || is_shown(output, report)) {
        show_heading(output);
        const struct value *diffs = value_as_list(arena, value_get(report->result, "diff"));
        for (size_t i = 0;
             report->shows_diff && report->status == STATUS_CHANGED && i < diffs->list.len; i++)
            show_diff(output, arena, diffs->list.items[i]);
        (output->is_ad_hoc ? show_ad_hoc : show_result)(output, arena, report);
    }
    if (report->is_ignored)
        playbook_output_say(output, COLOR_CYAN, "...ignoring\n");
}

void playbook_output_recap(struct playbook_output *output, const struct value *tallies) {
    banner(output, "PLAY RECAP");
    for (size_t i = 0; i < tallies->map.len; i++) {
        const struct host_tally *t = tallies->map.entries[i].value->object.data;
        const struct {
            const char *name;
            int64_t count;
            enum color color;
        } columns[] = {
            {"ok", t->ok, COLOR_GREEN},
            {"changed", t->changed, COLOR_YELLOW},
            {"unreachable", t->unreachable, COLOR_LIGHT_RED},
            {"failed", t->failed, COLOR_RED},
            {"skipped", t->skipped, COLOR_CYAN},
            {"rescued", t->rescued, COLOR_GREEN},
            {"ignored", t->ignored, COLOR_LIGHT_MAGENTA},
        };
        playbook_output_say(output,
                            t->failed || t->unreachable ? COLOR_RED
                            : t->changed                ? COLOR_YELLOW
                                                        : COLOR_GREEN,
                            "%-26s", tallies->map.entries[i].key->str.data);
        playbook_output_say(output, COLOR_NONE, " :");
        for (size_t j = 0; j < COUNT_OF(columns); j++)
            playbook_output_say(output, columns[j].count ? columns[j].color : COLOR_NONE,
                                " %s=%-4lld", columns[j].name, (long long)columns[j].count);
        playbook_output_say(output, COLOR_NONE, "\n");
    }
    playbook_output_say(output, COLOR_NONE, "\n");
}
