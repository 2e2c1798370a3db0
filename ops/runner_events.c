/* Runners for the event bus and the mine. */
#include "agent/mine_get.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/json.h"
#include "base/merge.h"
#include "base/regex.h"
#include "ops/runner.h"

#include <errno.h>
#include <unistd.h>

enum {
    OUTPUT_BYTES = 64 << 10
};

struct event_args {
    const char *tagmatch;
    int64_t count;
    bool quiet, pretty;
};

static const struct arg_spec event_spec[] = {
    ARG(struct event_args, tagmatch, ARG_TEXT, "A glob or a regular expression for the tags.",
        .fallback = "*"),
    ARG(struct event_args, count, ARG_INT, "End after this many events.", .fallback = "-1"),
    ARG(struct event_args, quiet, ARG_BOOL, "Print nothing."),
    ARG_REFUSE("sock_dir"),
    ARG(struct event_args, pretty, ARG_BOOL, "Indent the data, and sort its keys."),
    ARG_IGNORE("node"),
    {0},
};

struct watch {
    struct session *session;
    const struct event_args *args;
    struct regex *regex; /* If the pattern may be meant as one. */
    int64_t left;
    struct buf lines;
};

static int start_listening(struct watch *watch) {
    struct session *session = watch->session;
    const char *pattern = watch->args->tagmatch;
    if (strpbrk(pattern, "+({|\\^$") || strstr(pattern, ".*"))
        watch->regex = regex_compile(session->arena, str_of(pattern), 0, &(struct error){0});
    struct value *request = master_request(session, "listen"), *tags = value_list(session->arena);
    value_append(tags, value_text(session->arena, watch->regex ? "*" : pattern));
    value_set(request, "tags", tags);
    return client_send(session->client, request, session->err);
}

static void take_event(struct watch *watch, const struct value *event) {
    const char *tag = value_get_text(event, "tag", NULL);
    if (!tag)
        return;
    if (strcmp(tag, "mangrove/gap") == 0) {
        session_warn(watch->session,
                     "warning: this listener fell behind, and has missed at least %lld events",
                     (long long)value_get_int(value_get(event, "data"), "missed", 0));
        return;
    }
    if (watch->regex && !glob_matches(watch->args->tagmatch, tag) &&
        regex_find(watch->regex, str_of(tag), REGEX_FULLMATCH, &(struct error){0}) <= 0)
        return;
    watch->left -= watch->left > 0;
    if (watch->args->quiet)
        return;
    bool pretty = watch->args->pretty;
    buf_add_text(&watch->lines, tag);
    buf_add_char(&watch->lines, '\t');
    json_add(&watch->lines, value_get(event, "data"),
             &(struct json_style){pretty, 4, .sort_keys = pretty, .ensure_ascii = true});
    buf_add_char(&watch->lines, '\n');
}

static int follow(struct watch *watch, struct arena *scratch) {
    struct session *session = watch->session;
    for (struct client_event item; watch->left; arena_reset(scratch)) {
        if (client_next(session->client, scratch, &item, session->err) == 0)
            take_event(watch, item.value);
        else if (session->err->code != EINTR)
            return -1;
        if (watch->left && client_has_event(session->client) && watch->lines.len < OUTPUT_BYTES)
            continue;
        if (file_write_all(STDOUT_FILENO, buf_str(&watch->lines), session->err) < 0)
            return error_wrap(session->err, "printing the events");
        watch->lines.len = 0;
    }
    return 0;
}

static struct value *state_event(struct runner_call *call) {
    const struct event_args *args = call->args;
    struct watch watch = {call->session, args, .left = args->count ?: 1};
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    int status = start_listening(&watch) < 0 ? -1 : follow(&watch, scratch);
    buf_free(&watch.lines);
    call->has_printed = true;
    master_disconnect(call->session); /* Only that ends the reply. */
    return status < 0 ? NULL : value_null(call->session->arena);
}

bool runner_prints(const struct runner *runner) {
    return runner->run == state_event;
}

struct send_args {
    const char *tag;
    struct value *data;
};

static const struct arg_spec send_spec[] = {
    ARG(struct send_args, tag, ARG_TEXT, "The event's tag.", .required = true),
    ARG(struct send_args, data, ARG_MAP, "Its data."),
    {0},
};

static struct value *event_send(struct runner_call *call) {
    const struct send_args *args = call->args;
    struct value *request = master_request(call->session, "fire");
    value_set_text(request, "tag", args->tag);
    if (args->data)
        value_set(request, "data", args->data);
    return master_call(call->session, request) ? value_bool(call->session->arena, true) : NULL;
}

static struct value *page(void *session, struct value *fields, UNUSED struct error *err) {
    struct value *request = master_request(session, "mine_get");
    merge_shallow(request, fields);
    return master_call_one(session, request, VALUE_MAP);
}

static struct value *get_from_mine(struct runner_call *call) {
    struct session *session = call->session;
    return mine_get(session->arena, call->args, page, session, session->err);
}

const struct runner events_runners[] = {
    {"event.send", event_send, send_spec, CLIENT_RUNNING_MASTER,
     "Fire an event on this master's bus."},
    {"mine.get", get_from_mine, mine_get_spec, CLIENT_RUNNING_MASTER,
     "Return an entry of each agent that matches, in the whole tree."},
    {"state.event", state_event, event_spec, CLIENT_RUNNING_MASTER,
     "Print events as they come, each as its tag, a tab and its data in JSON."},
    {0},
};
