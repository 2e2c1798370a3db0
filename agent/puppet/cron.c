/* cron. Puppet's own layout is kept, so that a job that it once wrote is not added a second time: a
 * line that names the job, any variables, and the job. What a resource leaves out stays as it is.
 */
#include "agent/puppet/resource.h"

#include "agent/system/crontab.h"
#include "agent/system/texts.h"

#include <strings.h>

#define MARKER "# Puppet Name: "

static const char *const fields[CRONTAB_FIELDS] = {"minute", "hour", "monthday", "month",
                                                   "weekday"};

struct entry {
    const char *special, *when[CRONTAB_FIELDS], *command;
    struct value *variables;
    size_t first, end; /* Its lines. */
};

static bool is_job(struct str line) {
    return line.len && strchr("@*0123456789", line.data[0]);
}

static void read_job(struct arena *arena, struct str line, struct entry *entry) {
    struct str word = STR("");
    if (line.data[0] == '@' && texts_next_word(&line, &word))
        entry->special = arena_str(arena, word).data + 1;
    for (size_t i = 0; !entry->special && i < CRONTAB_FIELDS && texts_next_word(&line, &word); i++)
        entry->when[i] = arena_str(arena, word).data;
    entry->command = arena_str(arena, str_trim(line)).data;
}

/* If there is none, the entry is empty and lies at the end. */
static struct entry find_entry(struct arena *arena, const struct value *lines, const char *marker) {
    struct entry entry = {.variables = value_list(arena)};
    while (entry.first < lines->list.len &&
           !str_is(str_trim(lines->list.items[entry.first]->str), marker))
        entry.first++;
    entry.end = entry.first + (entry.first < lines->list.len);
    for (size_t i = entry.end; i < lines->list.len && !entry.command; i++) {
        struct str line = str_trim(lines->list.items[i]->str);
        if (str_starts_with(line, STR(MARKER)))
            break;
        if (is_job(line)) {
            read_job(arena, line, &entry);
            entry.end = i + 1;
        } else if (line.len && line.data[0] != '#') {
            value_append(entry.variables, lines->list.items[i]);
        }
    }
    entry.variables->list.len = entry.command ? entry.variables->list.len : 0;
    return entry;
}

/* cron knows only the short names of months and days. */
static const char *as_number(struct arena *arena, const char *text) {
    static const char names[] = "janfebmaraprmayjunjulaugsepoctnovdecsunmontuewedthufrisat";
    for (size_t i = 0; !strpbrk(text, "-,/") && names[3 * i]; i++)
        if (strncasecmp(text, names + 3 * i, 3) == 0)
            return arena_printf(arena, "%zu", i < 12 ? i + 1 : i - 12);
    return text;
}

static const char *field_of(const struct puppet_turn *turn, const char *name) {
    struct value *items = puppet_items(turn, name);
    for (size_t i = 0; i < items->list.len; i++)
        items->list.items[i] = value_text(turn->arena, as_number(turn->arena, texts_at(items, i)));
    return items->list.len && !puppet_says(turn, name, "absent")
               ? texts_join(turn->arena, items, ",")
               : NULL;
}

static void update(const struct puppet_turn *turn, struct entry *entry) {
    for (size_t i = 0; i < CRONTAB_FIELDS; i++)
        if (puppet_given(turn, fields[i])) {
            entry->when[i] = field_of(turn, fields[i]);
            entry->special = NULL;
        }
    if (puppet_given(turn, "special"))
        entry->special = field_of(turn, "special");
    if (puppet_given(turn, "environment"))
        entry->variables = puppet_says(turn, "environment", "absent")
                               ? value_list(turn->arena)
                               : puppet_items(turn, "environment");
    entry->command = puppet_text(turn, "command", entry->command);
}

static const char *job_line(struct arena *arena, const struct entry *entry) {
    CLEANUP(buf_free) struct buf line = {0};
    if (entry->special)
        buf_printf(&line, "@%s ", entry->special);
    for (size_t i = 0; !entry->special && i < CRONTAB_FIELDS; i++)
        buf_printf(&line, "%s ", entry->when[i] ?: "*");
    buf_add(&line, str_trim(str_of(entry->command)));
    return arena_str(arena, buf_str(&line)).data;
}

/* The very same job, written by hand, is taken over rather than run twice. */
static void adopt(const struct value *lines, const char *job, struct entry *entry) {
    bool is_named = false;
    for (size_t i = 0; entry->first == lines->list.len && i < lines->list.len; i++) {
        struct str line = str_trim(lines->list.items[i]->str);
        if (!is_named && str_is(line, job)) {
            entry->first = i;
            entry->end = i + 1;
        }
        is_named = str_starts_with(line, STR(MARKER)) || (is_named && !is_job(line));
    }
}

/* `job` is NULL to take the entry out. Comments inside it stay. */
static const char *rewrite(struct arena *arena, const struct value *lines, const char *marker,
                           const struct entry *entry, const char *job) {
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < entry->end; i++)
        if (i < entry->first || (i > entry->first && texts_at(lines, i)[0] == '#'))
            buf_printf(&text, "%s\n", texts_at(lines, i));
    if (job)
        buf_printf(&text, "%s\n%s%s%s\n", marker, texts_join(arena, entry->variables, "\n"),
                   entry->variables->list.len ? "\n" : "", job);
    for (size_t i = entry->end; i < lines->list.len; i++)
        buf_printf(&text, "%s\n", texts_at(lines, i));
    return arena_str(arena, buf_str(&text)).data;
}

static int apply_cron(struct puppet_turn *turn) {
    struct arena *arena = turn->arena;
    const char *user = puppet_text(turn, "user", "root"), *job = NULL;
    const char *marker = arena_printf(arena, MARKER "%s", puppet_name_of(turn->step, "name"));
    const char *old = crontab_read(turn->state->ctx, user, turn->err);
    struct work *work = work_new(turn->state->ctx);
    struct value *lines = value_list(arena);
    if (!old)
        return puppet_later(turn, "The job");
    for (struct str rest = str_of(old), line; str_next_field(&rest, '\n', &line);)
        value_append(lines, value_str(arena, line));
    struct entry entry = find_entry(arena, lines, marker);
    update(turn, &entry);
    if (!puppet_says(turn, "ensure", "absent")) {
        if (!entry.command)
            return error_set(turn->err, "a new job needs a command");
        adopt(lines, job = job_line(arena, &entry), &entry);
    }
    const char *text = rewrite(arena, lines, marker, &entry, job);
    if (!str_equal(str_trim(str_of(text)), str_trim(str_of(old))))
        crontab_write(work, user, text);
    return puppet_do(turn, work, "The job");
}

static int check_cron(struct puppet_turn *turn) {
    const struct value *all = turn->step->parameters;
    bool breaks = strchr(puppet_name_of(turn->step, "name"), '\n');
    for (size_t i = 0; i < all->map.len; i++) {
        const struct value *items = puppet_items(turn, all->map.entries[i].key->str.data);
        breaks |= str_find(str_trim(str_of(texts_join(turn->arena, items, " "))), STR("\n")) >= 0;
    }
    return breaks ? error_set(turn->err, "it can hold no line break") : puppet_check_presence(turn);
}

const struct puppet_type puppet_cron = {
    {"cron", "name", "ensure command user minute hour monthday month weekday special environment"},
    apply_cron,
    check_cron};
