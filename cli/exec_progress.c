#include "cli/exec_progress.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "proto/address.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_DRAW_MS = 500,
    REDRAW_MS = 100,
    USUAL_COLUMNS = 80,
    MORE_COLUMNS = 7, /* For ", +9999". */
};

enum standing {
    WAITING,
    RUNNING,
    SUCCEEDED,
    FAILED,
    SILENT,
    STANDING_COUNT,
};

/* Relays are listed in this order, since the line has room for few. */
enum urgency {
    TROUBLED,
    BUSY,
    CALM,
    URGENCY_COUNT,
};

struct tally {
    struct str name; /* First, as in an agent: see name_of. */
    int64_t targets, of[STANDING_COUNT];
};

struct agent {
    struct str name;
    struct tally *relay;
    enum standing standing;
};

struct progress {
    struct arena *arena;
    struct output *out;
    int64_t due_ms;
    size_t counted; /* Bytes of the reader's history. */
    struct table agents, relays_by_name;
    struct tally all, **relays;
    size_t relay_count, relay_cap;
};

static struct str name_of(const void *item) {
    return *(const struct str *)item;
}

static void free_tables(void *object) {
    struct progress *progress = object;
    table_free(&progress->agents);
    table_free(&progress->relays_by_name);
}

/* Whatever reads a pipe may print the results on the same terminal, at any time. */
static bool has_terminal_to_itself(void) {
    const char *terminal = getenv("TERM");
    struct stat output;
    return isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0 &&
           fstat(STDOUT_FILENO, &output) == 0 && !S_ISFIFO(output.st_mode) &&
           !S_ISSOCK(output.st_mode);
}

struct progress *progress_new(struct arena *arena, struct output *out) {
    if (!has_terminal_to_itself())
        return NULL;
    struct progress *progress = arena_alloc(arena, sizeof *progress);
    *progress = (struct progress){arena, out, clock_monotonic_ms() + FIRST_DRAW_MS,
                                  .agents.key_of = name_of, .relays_by_name.key_of = name_of};
    arena_defer(arena, free_tables, progress);
    return progress;
}

static struct tally *relay_named(struct progress *progress, struct str name) {
    struct tally *relay = table_find(&progress->relays_by_name, name);
    if (relay)
        return relay;
    relay = arena_alloc(progress->arena, sizeof *relay);
    relay->name = arena_str(progress->arena, name);
    table_add(&progress->relays_by_name, relay);
    progress->relays = arena_grow(progress->arena, progress->relays, progress->relay_count,
                                  &progress->relay_cap, sizeof *progress->relays);
    return progress->relays[progress->relay_count++] = relay;
}

static void count(struct progress *progress, const struct agent *agent, int change) {
    struct tally *tallies[] = {&progress->all, agent->relay};
    for (size_t i = 0; i < COUNT_OF(tallies); i++) {
        tallies[i]->targets += change;
        tallies[i]->of[agent->standing] += change;
    }
}

static enum standing standing_after(const struct journal_entry *entry) {
    if (entry->kind == JOURNAL_RETURNED)
        return entry->number ? FAILED : SUCCEEDED;
    return entry->kind >= JOURNAL_PENDING ? SILENT : RUNNING;
}

static void take_entry(struct progress *progress, const struct journal_entry *entry) {
    struct agent *agent = table_find(&progress->agents, entry->name);
    if (agent) {
        count(progress, agent, -1);
        agent->standing = standing_after(entry);
    } else {
        agent = arena_alloc(progress->arena, sizeof *agent);
        agent->name = arena_str(progress->arena, entry->name);
        agent->relay = relay_named(progress, address_name(path_hop(entry->data, 0)));
        table_add(&progress->agents, agent);
    }
    count(progress, agent, 1);
}

/* Never too few: any character beyond ASCII may be a wide one. */
static size_t columns_of(struct str text) {
    size_t columns = 0;
    while (text.len)
        columns += utf8_next(&text) < 0x80 ? 1 : 2;
    return columns;
}

static void add_counts(struct buf *line, const struct tally *tally, const char *separator) {
    static const char *const words[] = {
        [FAILED] = "failed", [RUNNING] = "running", [SILENT] = "silent"};
    static const enum standing order[] = {FAILED, RUNNING, SILENT};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (tally->of[order[i]] && (order[i] != RUNNING || !tally->name.len))
            buf_printf(line, "%s%" PRId64 " %s", separator, tally->of[order[i]], words[order[i]]);
}

static void add_answered(struct buf *line, const struct tally *tally) {
    buf_printf(line, "%" PRId64 "/%" PRId64, tally->of[SUCCEEDED] + tally->of[FAILED],
               tally->targets);
}

static enum urgency urgency_of(const struct tally *relay) {
    if (relay->of[FAILED] || relay->of[SILENT])
        return TROUBLED;
    return relay->of[SUCCEEDED] < relay->targets ? BUSY : CALM;
}

/* False, and the line stays as it was, if the relay does not fit. */
static bool add_relay(struct buf *line, const struct tally *relay, bool first, size_t columns) {
    size_t before = line->len;
    buf_add_text(line, first ? " | " : ", ");
    utf8_add_harmless(line, relay->name, "");
    buf_add_char(line, ' ');
    add_answered(line, relay);
    add_counts(line, relay, " ");
    bool fits = columns_of(buf_str(line)) <= columns;
    line->len = fits ? line->len : before;
    return fits;
}

static void add_relays(struct buf *line, const struct progress *progress, size_t columns) {
    size_t shown = 0, total = progress->relay_count;
    for (enum urgency urgency = 0; urgency < URGENCY_COUNT; urgency++) {
        for (size_t i = 0; i < total; i++) {
            if (urgency_of(progress->relays[i]) != urgency)
                continue;
            size_t room = shown + 1 == total ? columns : columns - MORE_COLUMNS;
            if (!add_relay(line, progress->relays[i], shown == 0, room)) {
                if (shown)
                    buf_printf(line, ", +%zu", total - shown);
                return;
            }
            shown++;
        }
    }
}

static void draw(const struct progress *progress) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t columns = (size.ws_col ?: USUAL_COLUMNS) - 1; /* Some terminals wrap on the last. */
    CLEANUP(buf_free) struct buf line = {0};
    add_answered(&line, &progress->all);
    buf_add_text(&line, " answered");
    add_counts(&line, &progress->all, ", ");
    if (line.len >= columns)
        line.len = columns;
    else if (progress->relay_count > 1)
        add_relays(&line, progress, columns);
    output_show_status(progress->out, buf_str(&line));
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground >= 0 && foreground != getpgrp();
}

int progress_update(struct progress *progress, const struct outcome_reader *reader) {
    struct str history = buf_str(&reader->history);
    if (progress->counted == history.len && (progress->out->shows_status || !history.len))
        return -1;
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms < progress->due_ms)
        return (int)(progress->due_ms - now_ms);
    progress->due_ms = now_ms + REDRAW_MS;
    struct unpacker in = {.rest = str_slice(history, progress->counted, history.len)};
    for (struct journal_entry entry; journal_read(&in, &entry);)
        take_entry(progress, &entry);
    progress->counted = history.len;
    if (!is_in_background())
        draw(progress);
    return -1;
}
