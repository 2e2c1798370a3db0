#include "cli/exec_follow.h"

#include "base/utf8.h"
#include "proto/live_line.h"

#include <inttypes.h>

struct stream {
    struct str name;
    int64_t next; /* The number of the line that should come. */
    bool ended;
};

struct follower {
    struct arena *arena;
    struct output *out;
    struct table streams;
    bool joins_late;
};

static struct str name_of(const void *stream) {
    return ((const struct stream *)stream)->name;
}

static void free_streams(void *follower) {
    table_free(&((struct follower *)follower)->streams);
}

struct follower *follower_new(struct arena *arena, struct output *out, bool joins_late) {
    struct follower *follower = arena_alloc(arena, sizeof *follower);
    *follower = (struct follower){arena, out, {.key_of = name_of}, joins_late};
    arena_defer(arena, free_streams, follower);
    return follower;
}

/* The mark is '|' before what the command printed and '!' before our own words, so that no command
 * can imitate those. */
static void begin_line(struct buf *text, struct str name, char mark) {
    utf8_add_harmless(text, name, "");
    buf_printf(text, " %c ", mark);
}

static void add_line(struct buf *text, struct stream *stream, const struct live_line *line) {
    int64_t dropped = line->number - stream->next;
    if (dropped) {
        begin_line(text, stream->name, '!');
        buf_printf(text, "%" PRId64 " line%s dropped\n", dropped, dropped == 1 ? "" : "s");
    }
    stream->next = line->number + 1;
    stream->ended = line->is_end;
    if (line->is_end)
        return;
    begin_line(text, stream->name, '|');
    utf8_add_harmless(text, line->text, "\t");
    buf_add_char(text, '\n');
}

void follower_show(struct follower *follower, struct str name, struct str lines) {
    struct stream *stream = table_find(&follower->streams, name);
    if (!stream) {
        stream = arena_alloc(follower->arena, sizeof *stream);
        stream->name = arena_str(follower->arena, name);
        table_add(&follower->streams, stream);
    }
    CLEANUP(buf_free) struct buf text = {0};
    struct unpacker in = {.rest = lines};
    for (struct live_line line; !stream->ended && live_line_read(&in, &line);)
        if (line.number >= stream->next)
            add_line(&text, stream, &line);
    output_aside(follower->out, buf_str(&text));
}

void follower_conclude(struct follower *follower, struct str name) {
    const struct stream *stream = table_find(&follower->streams, name);
    if (stream ? stream->ended : follower->joins_late)
        return;
    CLEANUP(buf_free) struct buf text = {0};
    begin_line(&text, name, '!');
    buf_add_text(&text, "any further lines were dropped\n");
    output_aside(follower->out, buf_str(&text));
}
