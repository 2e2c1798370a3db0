#include "router/events/mine_request.h"

#include "proto/event.h"

struct wait {
    struct request *request;
    struct ask *ask; /* NULL once it has ended. */
    enum setback setback;
    struct str bytes;
};

static void give_up(void *wait) {
    ask_cancel(((struct wait *)wait)->ask);
}

static void on_answer(void *data, enum setback setback, struct str bytes) {
    struct wait *wait = data;
    *wait = (struct wait){wait->request, NULL, setback, bytes};
    request_wake(wait->request);
}

static int pass_back(struct request *request, struct error *err) {
    const struct wait *wait = request->state;
    if (wait->ask)
        return REPLY_GOES_ON;
    if (wait->setback)
        return error_set(err, "%.*s", STR_ARG(wait->bytes));
    request_send_packed(request, wait->bytes);
    return REPLY_COMPLETE;
}

int mine_request_ask(struct exchange *exchange, int64_t toward, struct request *request,
                     struct error *err) {
    static const char *const fields[] = {"tgt", "tgt_type", "fun", "from"};
    struct value *question = value_map(request->arena);
    value_set_text(question, "want", "mine");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (value_get(request->fields, fields[i]))
            value_set(question, fields[i], value_get(request->fields, fields[i]));
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, question);
    if (packed.len > MINE_QUESTION_MAX_BYTES)
        return error_set(err, "the target is longer than the limit of %d KiB",
                         MINE_QUESTION_MAX_BYTES >> 10);
    struct wait *wait = request->state = arena_alloc(request->arena, sizeof *wait);
    wait->request = request;
    wait->ask = asker_ask(exchange->asker, STR(""), toward, question, on_answer, wait);
    arena_defer(request->arena, give_up, wait);
    request->step = pass_back;
    return REPLY_GOES_ON;
}
