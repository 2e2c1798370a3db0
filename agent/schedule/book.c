#include "agent/schedule/book.h"

#include "agent/schedule/entry.h"
#include "base/merge.h"

const struct arg_spec book_options_spec[] = {
    ARG(struct book_options, persist, ARG_BOOL, "Keep the change across restarts.",
        .fallback = "True", .keyword_only = true),
    ARG(struct book_options, offline, ARG_BOOL, "Use the config files, and not the running agent.",
        .keyword_only = true),
    {0},
};

int book_open(struct book *book, struct function_context *ctx, struct book_options options,
              struct error *err) {
    const struct value *reply =
        options.offline ? value_null(ctx->arena) : agenda_ask(ctx, agenda_request(ctx, "get"), err);
    if (!reply)
        return -1;
    *book = (struct book){ctx, options, value_get(reply, "opts"), value_get(reply, "pillar"),
                          value_get(reply, "status")};
    if (!book->status) {
        book->opts = agenda_load(ctx->arena, ctx->conf, err);
        book->pillar = value_map(ctx->arena);
    }
    return book->opts ? 0 : -1;
}

static struct value *shown(struct arena *arena, const struct value *job) {
    struct value *copy = value_copy(arena, job);
    if (copy->type == VALUE_MAP && !value_get(copy, "enabled"))
        value_set_bool(copy, "enabled", true);
    return copy;
}

struct value *book_list(const struct book *book) {
    struct value *all = value_map(book->ctx->arena);
    merge_shallow(all, book->pillar);
    merge_shallow(all, book->opts);
    for (size_t i = 0; i < all->map.len; i++)
        if (agenda_is_job(all->map.entries[i].key))
            all->map.entries[i].value = shown(book->ctx->arena, all->map.entries[i].value);
    return all;
}

struct value *book_find(const struct book *book, const char *name) {
    const struct value *job = value_get(book->opts, name) ?: value_get(book->pillar, name);
    return job && agenda_is_job(value_text(book->ctx->arena, name)) ? shown(book->ctx->arena, job)
                                                                    : NULL;
}

int book_put(struct book *book, const char *name, struct value *value, struct error *err) {
    struct function_context *ctx = book->ctx;
    bool in_pillar = !value_get(book->opts, name) && value_get(book->pillar, name) &&
                     agenda_is_job(value_text(ctx->arena, name));
    struct value *changes = value_map(ctx->arena), *request = agenda_request(ctx, "change");
    value_set(changes, name, value ?: value_null(ctx->arena));
    value_set(request, in_pillar ? "pillar" : "opts", changes);
    if (!book->status && !book->options.persist)
        return error_set(err, "no agent is running here, so persist=False would change nothing");
    if (value && !in_pillar && !value_get(book->opts, name) &&
        book->opts->map.len >= AGENDA_MAX_JOBS)
        return error_set(err, "a schedule has at most %d jobs", AGENDA_MAX_JOBS);
    if (!in_pillar && book->options.persist && agenda_save(ctx->conf, changes, err) < 0)
        return -1;
    agenda_apply(in_pillar ? book->pillar : book->opts, changes);
    return !book->status || agenda_ask(ctx, request, err) ? 0 : -1;
}

static int check_job(struct arena *arena, const char *name, const struct value *job,
                     struct error *err) {
    if (!*name || strlen(name) > AGENDA_NAME_MAX_BYTES || !agenda_is_job(value_text(arena, name)))
        return error_set(err, "'%.64s' cannot be a job's name", name);
    const struct entry *entry = entry_parse(arena, job, NULL, err);
    if (!entry)
        return -1;
    return function_find(str_of(entry->keys->function))
               ? 0
               : error_set(err, "the function '%.200s' is not available", entry->keys->function);
}

/* The defaults are spelt out as Salt does, so that a job which it saved compares as equal. */
struct value *book_build_job(struct arena *arena, const char *name, const struct value *keywords,
                             struct error *err) {
    struct value *job = value_map(arena);
    value_set_int(job, "maxrunning", 1);
    value_set_text(job, "name", name);
    value_set_bool(job, "enabled", true);
    value_set_bool(job, "jid_include", true);
    for (size_t i = 0; i < keywords->map.len; i++) {
        struct value_entry given = keywords->map.entries[i];
        if (value_is_text(given.key, "job_args") || value_is_text(given.key, "job_kwargs"))
            given.key = value_text(arena, given.key->str.data + strlen("job_"));
        if (given.value->type != VALUE_NULL)
            value_put(job, given.key, given.value);
    }
    return check_job(arena, name, job, err) < 0 ? NULL : job;
}
