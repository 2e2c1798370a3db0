/* The report of a state run: each state in the order that it ran, and then a summary. Scripts
 * parse this, so its labels and columns are Salt's. */
#include "agent/args.h"
#include "base/repr.h"
#include "cli/outputters.h"

#include <stdlib.h>
#include <strings.h>

enum {
    VALUE_COLUMN = 14,
    WARNING_WIDTH = 80,
    LABEL_WIDTH = 9, /* Of "Succeeded". */
};

enum verdict {
    VERDICT_FALSE,
    VERDICT_TRUE,
    VERDICT_NONE
};
static const char *const verdict_names[] = {"False", "True", "None"};

struct shown_state {
    struct str module, id, name, function;
    struct value *result;
    int64_t run_number;
    size_t position;
    enum verdict verdict;
    bool changed;
};

struct report {
    struct output *out;
    const char *mode;
    bool verbose, profile;
    size_t counts[3], changed, warned;
    double duration_ms;
};

static bool setting(const struct output *out, const char *name, bool fallback) {
    const struct value *value = value_get(out->settings, name);
    return value ? value_truthy(value) : fallback;
}

static bool mode_is(const struct report *report, const char *mode) {
    return strncasecmp(report->mode, mode, strlen(mode)) == 0;
}

PRINTF_LIKE(3, 4)
static void add_line(struct output *out, enum color color, const char *format, ...) {
    va_list args;
    va_start(args, format);
    output_color(out, color);
    buf_vprintf(&out->text, format, args);
    output_color(out, COLOR_NONE);
    buf_add_char(&out->text, '\n');
    va_end(args);
}

/* Untrusted text, with its later lines starting at `column`. */
static void add_block(struct output *out, struct str text, size_t column) {
    for (struct str line; output_next_line(&text, &line);) {
        output_add_text(out, line);
        if (text.len) {
            buf_add_char(&out->text, '\n');
            buf_repeat(&out->text, ' ', column);
        }
    }
}

static void add_any(struct output *out, const struct value *value, size_t column) {
    if (value && value->type == VALUE_STR)
        add_block(out, str_trim(value->str), column);
    else if (value)
        output_add_value(out, value);
}

static void begin_field(struct output *out, enum color color, const char *label) {
    buf_add_text(&out->text, "    ");
    output_color(out, color);
    buf_printf(&out->text, "%8s: ", label);
}

static void end_line(struct output *out) {
    output_color(out, COLOR_NONE);
    buf_add_char(&out->text, '\n');
}

static void add_function(struct output *out, const struct shown_state *state) {
    output_add_text(out, state->module);
    buf_add_char(&out->text, '.');
    output_add_text(out, state->function);
}

static void add_warnings(struct output *out, const struct value *warnings) {
    CLEANUP(buf_free) struct buf all = {0};
    for (size_t i = 0; i < warnings->list.len; i++) {
        repr_add_str(&all, warnings->list.items[i]);
        buf_add_char(&all, ' ');
    }
    begin_field(out, COLOR_LIGHT_RED, "Warnings");
    size_t column = VALUE_COLUMN;
    for (struct str rest = buf_str(&all), word; str_next_field(&rest, ' ', &word);) {
        if (column > VALUE_COLUMN && column + 1 + word.len > WARNING_WIDTH) {
            buf_add_char(&out->text, '\n');
            buf_repeat(&out->text, ' ', column = VALUE_COLUMN);
        } else if (column > VALUE_COLUMN) {
            buf_add_char(&out->text, ' ');
            column++;
        }
        add_block(out, word, VALUE_COLUMN);
        column += word.len;
    }
    end_line(out);
}

static const struct value *warnings_of(const struct shown_state *state) {
    const struct value *warnings = value_get(state->result, "warnings");
    return value_is(warnings, VALUE_LIST) ? warnings : NULL;
}

static void add_field(struct output *out, enum color color, const char *label,
                      const struct value *value, const char *unit) {
    begin_field(out, color, label);
    add_any(out, value, VALUE_COLUMN);
    buf_add_text(&out->text, unit);
    end_line(out);
}

/* An orchestration's result holds its run beside the name of this form. */
static struct value *run_in(struct value *data) {
    return value_is_text(value_get(data, "outputter"), "highstate") ? value_get(data, "data")
                                                                    : NULL;
}

/* The changes of an orchestration's step may be whole runs, which are shown as such, indented. */
static void add_changes(struct output *out, struct value *changes) {
    struct value *runs = value_is_text(value_get(changes, "out"), "highstate")
                             ? value_get(changes, "ret")
                             : run_in(value_get(changes, "return"));
    if (!value_is(runs, VALUE_MAP)) {
        format_nested_at(out, changes, VALUE_COLUMN);
        return;
    }
    struct buf outer = out->text;
    out->text = (struct buf){0};
    format_highstate(out, runs);
    for (struct str rest = buf_str(&out->text), line; str_next_field(&rest, '\n', &line);) {
        buf_repeat(&outer, ' ', VALUE_COLUMN);
        buf_add(&outer, line);
        buf_add_char(&outer, '\n');
    }
    buf_free(&out->text);
    out->text = outer;
}

static void add_full(struct report *report, const struct shown_state *state, enum color color) {
    struct output *out = report->out;
    add_line(out, color, "----------");
    add_field(out, color, "ID", &(struct value){VALUE_STR, .str = state->id}, "");
    begin_field(out, color, "Function");
    add_function(out, state);
    end_line(out);
    if (!str_equal(state->id, state->name))
        add_field(out, color, "Name", &(struct value){VALUE_STR, .str = state->name}, "");
    add_field(out, color, "Result", NULL, verdict_names[state->verdict]);
    add_field(out, color, "Comment", value_get(state->result, "comment"), "");
    if (report->profile && value_get(state->result, "start_time")) {
        add_field(out, color, "Started", value_get(state->result, "start_time"), "");
        add_field(out, color, "Duration", value_get(state->result, "duration"), " ms");
    }
    add_line(out, color, "     Changes:   ");
    if (state->changed)
        add_changes(out, value_get(state->result, "changes"));
    if (warnings_of(state))
        add_warnings(out, warnings_of(state));
}

static void add_terse(struct report *report, const struct shown_state *state, enum color color) {
    struct output *out = report->out;
    if (warnings_of(state))
        add_warnings(out, warnings_of(state));
    buf_add_char(&out->text, ' ');
    output_color(out, color);
    buf_add_text(&out->text, " Name: ");
    add_block(out, state->name, 0);
    buf_add_text(&out->text, " - Function: ");
    add_function(out, state);
    buf_printf(&out->text, " - Result: %s",
               state->verdict == VERDICT_FALSE  ? "Failed"
               : state->verdict == VERDICT_NONE ? "Differs"
               : state->changed                 ? "Changed"
                                                : "Clean");
    if (report->profile && value_get(state->result, "start_time")) {
        buf_add_text(&out->text, " - Started: ");
        add_any(out, value_get(state->result, "start_time"), 0);
        buf_add_text(&out->text, " - Duration: ");
        add_any(out, value_get(state->result, "duration"), 0);
        buf_add_text(&out->text, " ms");
    }
    end_line(out);
}

/* For the mode "filter", whose settings list results, such as "True,None". */
static bool filter_names(const struct report *report, const char *name, enum verdict verdict) {
    CLEANUP(buf_free) struct buf text = {0};
    const struct value *listed = value_get(report->out->settings, name);
    if (listed && listed->type != VALUE_NULL)
        repr_add_str(&text, listed);
    return mode_is(report, "filter") && strstr(buf_text(&text), verdict_names[verdict]);
}

static enum color color_of(const struct shown_state *state) {
    return state->verdict == VERDICT_FALSE  ? COLOR_RED
           : state->verdict == VERDICT_NONE ? COLOR_LIGHT_YELLOW
           : state->changed                 ? COLOR_CYAN
                                            : COLOR_GREEN;
}

static void add_state(struct report *report, struct shown_state state) {
    const struct value *duration = value_get(state.result, "duration");
    report->duration_ms += value_is(duration, VALUE_FLOAT)
                               ? duration->real
                               : (double)value_get_int(state.result, "duration", 0);
    report->counts[state.verdict]++;
    report->changed += state.changed;
    report->warned += warnings_of(&state) != NULL;
    bool is_clean = state.verdict == VERDICT_TRUE && !state.changed;
    if (is_clean && !report->verbose)
        return;
    if (str_ends_with(str_of(report->mode), STR("_id")))
        state.name = state.id;
    if (mode_is(report, "terse") || (mode_is(report, "mixed") && state.verdict != VERDICT_FALSE) ||
        (mode_is(report, "changes") && is_clean) ||
        filter_names(report, "state_output_terse", state.verdict))
        add_terse(report, &state, color_of(&state));
    else if (!filter_names(report, "state_output_exclude", state.verdict))
        add_full(report, &state, color_of(&state));
}

static int digits_of(size_t number) {
    int digits = 1;
    for (; number >= 10; number /= 10)
        digits++;
    return digits;
}

static void add_succeeded(const struct report *report, int width) {
    struct output *out = report->out;
    size_t pending = report->counts[VERDICT_NONE];
    output_color(out, COLOR_GREEN);
    buf_printf(&out->text, "Succeeded: %*zu", width, report->counts[VERDICT_TRUE] + pending);
    output_color(out, COLOR_NONE);
    if (pending) {
        buf_add_text(&out->text, " (");
        output_color(out, COLOR_LIGHT_YELLOW);
        buf_printf(&out->text, "unchanged=%zu", pending);
        output_color(out, COLOR_NONE);
    }
    if (report->changed) {
        buf_add_text(&out->text, pending ? ", " : " (");
        output_color(out, COLOR_GREEN);
        buf_printf(&out->text, "changed=%zu", report->changed);
        output_color(out, COLOR_NONE);
    }
    buf_add_text(&out->text, pending || report->changed ? ")\n" : "\n");
}

static void add_summary(const struct report *report, const struct value *host) {
    static const char rule[] = "--------------------------------";
    struct output *out = report->out;
    size_t failed = report->counts[VERDICT_FALSE], total = 0, most = report->warned;
    for (size_t i = 0; i < COUNT_OF(report->counts); i++) {
        total += report->counts[i];
        most = report->counts[i] > most ? report->counts[i] : most;
    }
    int digits = total ? digits_of(most) : 0, width = LABEL_WIDTH + 2 + digits;
    output_color(out, COLOR_CYAN);
    buf_add_text(&out->text, "\nSummary for ");
    output_add_value(out, host);
    buf_printf(&out->text, "\n%.*s", width, rule);
    end_line(out);
    add_succeeded(report, digits);
    add_line(out, failed ? COLOR_RED : COLOR_CYAN, "Failed: %*zu", digits + 3, failed);
    if (report->warned)
        add_line(out, COLOR_LIGHT_RED, "Warnings: %*zu", digits + 1, report->warned);
    add_line(out, COLOR_CYAN, "%.*s\nTotal states run: %*zu", width, rule, width - 7, total);
    bool is_long = report->duration_ms > 999;
    if (report->profile)
        add_line(out, COLOR_CYAN, "Total run time: %*.3f %s", width - 5,
                 report->duration_ms / (is_long ? 1000 : 1), is_long ? "s" : "ms");
}

static struct str take_part(struct str *key) {
    ptrdiff_t at = str_find(*key, STR("_|-"));
    struct str part = str_slice(*key, 0, at < 0 ? key->len : (size_t)at);
    *key = str_slice(*key, at < 0 ? key->len : (size_t)at + 3, key->len);
    return part;
}

/* False if `entry` is not the result of a state. */
static bool read_state(struct value_entry entry, size_t position, struct shown_state *state) {
    const struct value *result = value_get(entry.value, "result");
    if (!result || entry.key->type != VALUE_STR || str_find(entry.key->str, STR("_|-")) < 0)
        return false;
    struct str key = entry.key->str;
    *state = (struct shown_state){.result = entry.value,
                                  .position = position,
                                  .run_number = value_get_int(entry.value, "__run_num__", 0),
                                  .verdict = result->type == VALUE_NULL ? VERDICT_NONE
                                                                        : value_truthy(result),
                                  .changed = value_truthy(value_get(entry.value, "changes"))};
    state->module = take_part(&key);
    state->id = take_part(&key);
    state->name = take_part(&key);
    while (key.len)
        state->function = take_part(&key);
    return true;
}

static int compare_states(const void *a, const void *b) {
    const struct shown_state *left = a, *right = b;
    if (left->run_number != right->run_number)
        return left->run_number < right->run_number ? -1 : 1;
    return left->position < right->position ? -1 : 1;
}

static void add_host(struct output *out, const struct value *host, enum color color) {
    output_color(out, color);
    output_add_value(out, host);
    buf_add_char(&out->text, ':');
    end_line(out);
}

static struct report report_for(struct output *out) {
    const char *mode = out->options.state_output, *verbose = out->options.state_verbose;
    return (struct report){
        out, mode ? mode : value_get_text(out->settings, "state_output", "full"),
        verbose ? args_as_bool(&(struct value){VALUE_STR, .str = str_of(verbose)})
                : setting(out, "state_verbose", true) && !setting(out, "state_output_diff", false),
        .profile = !out->timeless && setting(out, "state_output_profile", true)};
}

/* False, with nothing added, if these are not the results of a run. */
static bool add_run(struct output *out, struct value_entry host) {
    size_t count = host.value->map.len;
    CLEANUP(freep) struct shown_state *states = xcalloc(count + 1, sizeof *states);
    for (size_t i = 0; i < count; i++)
        if (!read_state(host.value->map.entries[i], i, &states[i]))
            return false;
    qsort(states, count, sizeof *states, compare_states);
    enum color color = COLOR_GREEN;
    for (size_t i = 0; i < count; i++)
        if (states[i].verdict != VERDICT_TRUE && color != COLOR_RED)
            color = color_of(&states[i]);
    add_host(out, host.key, color);
    struct report report = report_for(out);
    for (size_t i = 0; i < count; i++)
        add_state(&report, states[i]);
    add_summary(&report, host.key);
    return true;
}

static void add_problems(struct output *out, struct value_entry host) {
    add_host(out, host.key, COLOR_LIGHT_RED);
    add_line(out, COLOR_LIGHT_RED, "    Data failed to compile:");
    for (size_t i = 0; i < host.value->list.len; i++) {
        output_color(out, COLOR_LIGHT_RED);
        buf_add_text(&out->text, "----------\n    ");
        add_any(out, host.value->list.items[i], 4);
        end_line(out);
    }
}

void format_highstate(struct output *out, struct value *data) {
    data = run_in(data) ?: data;
    if (data->type != VALUE_MAP)
        format_nested(out, data);
    for (size_t i = 0; data->type == VALUE_MAP && i < data->map.len; i++) {
        struct value_entry host = data->map.entries[i];
        if (host.value->type == VALUE_LIST) {
            add_problems(out, host);
        } else if (host.value->type != VALUE_MAP || !add_run(out, host)) {
            add_host(out, host.key, out->failed ? COLOR_RED : COLOR_CYAN);
            format_nested_at(out, host.value, 4);
        }
    }
}
