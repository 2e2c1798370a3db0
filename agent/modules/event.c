/* Events: to the masters above, or to the bus of this machine's own daemon. */
#include "agent/event.h"

#include "agent/at_master.h"
#include "agent/content.h"
#include "agent/system/environment.h"
#include "agent/system/texts.h"
#include "base/merge.h"
#include "base/utf8.h"

#include <unistd.h>

const struct arg_spec event_extras_spec[] = {
    ARG_IGNORE("preload"),
    ARG(struct event_extras, with_env, ARG_ANY, "Add the environment, or the listed variables."),
    ARG(struct event_extras, with_grains, ARG_ANY, "Add the grains, or the listed ones."),
    ARG(struct event_extras, with_pillar, ARG_ANY, "Add the pillar, or the listed keys."),
    ARG(struct event_extras, with_env_opts, ARG_BOOL, "Add saltenv and pillarenv."),
    ARG(struct event_extras, keywords, ARG_KEYWORDS, "Further keys for the data."),
    {0},
};

static struct value *request_of(struct arena *arena, const char *op, const char *tag,
                                struct value *data) {
    struct value *request = value_map(arena);
    value_set_text(request, "op", op);
    value_set_text(request, "tag", tag);
    value_set(request, "data", data);
    return request;
}

static int fire_at_master(struct function_context *ctx, const char *tag, struct value *data,
                          struct error *err) {
    const struct at_master *master = at_master(ctx, err);
    struct value *keywords = value_map(ctx->arena);
    value_set_text(keywords, "tag", tag);
    value_set(keywords, "data", data);
    struct master_call call = {.name = "event.send", .keywords = keywords};
    return master && master->call(ctx, &call, &(int){0}, err) ? 0 : -1;
}

/* Where no daemon runs, nobody can be listening. */
static int fire_here(struct function_context *ctx, const char *tag, struct value *data,
                     struct error *err) {
    if (ctx->conf->kind == CONF_MASTER)
        return fire_at_master(ctx, tag, data, err);
    const struct value *request = request_of(ctx->arena, "fire", tag, data);
    return !ctx->daemon || ctx->daemon->ask(ctx->daemon->data, ctx->arena, request, err) ? 0 : -1;
}

static int send_up(struct function_context *ctx, const char *tag, struct value *data,
                   struct error *err) {
    if (!ctx->source || ctx->conf->kind == CONF_MASTER)
        return fire_here(ctx, tag, data, err);
    return content_request(ctx, request_of(ctx->arena, "send", tag, data), err) ? 0 : -1;
}

static void add_part(struct value *data, const char *key, const struct value *whole,
                     const struct value *wanted) {
    struct value *part = value_map(data->map.arena);
    if (wanted->type != VALUE_LIST)
        merge_shallow(part, whole);
    for (size_t i = 0; wanted->type == VALUE_LIST && i < wanted->list.len; i++)
        if (value_find(whole, wanted->list.items[i]))
            value_put(part, wanted->list.items[i], value_find(whole, wanted->list.items[i]));
    value_set(data, key, part);
}

static bool is_wanted(const struct value *extra) {
    return extra && args_as_bool(extra);
}

int event_send(struct function_context *ctx, const char *tag, const struct value *data,
               const struct event_extras *extras, struct error *err) {
    struct value *whole = value_map(ctx->arena);
    if (is_wanted(extras->with_env))
        add_part(whole, "environ", environment_read(ctx->arena), extras->with_env);
    if (is_wanted(extras->with_grains))
        add_part(whole, "grains", ctx->grains, extras->with_grains);
    if (is_wanted(extras->with_pillar)) {
        const struct value *pillar = content_pillar(ctx, err);
        if (!pillar)
            return -1;
        add_part(whole, "pillar", pillar, extras->with_pillar);
    }
    if (extras->with_env_opts) {
        const char *pillarenv = content_scope(ctx)->pillarenv;
        value_set_text(whole, "saltenv", content_saltenv(ctx, NULL));
        value_set(whole, "pillarenv", texts_value_or_null(ctx->arena, pillarenv));
    }
    if (extras->keywords)
        merge_shallow(whole, extras->keywords);
    if (data)
        merge_shallow(whole, data);
    return send_up(ctx, tag, whole, err);
}

void event_for_state(struct function_context *ctx, const struct value *fire_event,
                     struct value *result) {
    if (!is_wanted(fire_event))
        return;
    struct arena *arena = ctx->arena;
    const struct value *last =
        fire_event->type == VALUE_STR ? fire_event : value_get(result, "name");
    CLEANUP(buf_free) struct buf tag = {0};
    buf_printf(&tag, "salt/state_result/%s/%s/", ctx->job.jid ?: "None", ctx->conf->id);
    utf8_add_harmless(&tag, args_as_str(arena, last), "");
    struct value *data = value_map(arena);
    value_set(data, "ret", result);
    struct error err;
    if (send_up(ctx, buf_text(&tag), data, &err) == 0)
        return;
    if (!value_get(result, "warnings"))
        value_set(result, "warnings", value_list(arena));
    value_append(value_get(result, "warnings"), value_printf(arena, "fire_event: %s", err.text));
}

struct send_args {
    const char *tag;
    struct value *data;
    struct event_extras extras;
};

static const struct arg_spec send_spec[] = {
    ARG(struct send_args, tag, ARG_TEXT, "The event's tag.", .required = true),
    ARG(struct send_args, data, ARG_MAP, "Its data."),
    ARG_INCLUDE(struct send_args, extras, event_extras_spec),
    {0},
};

static struct value *send(struct function_context *ctx, const void *raw, struct error *err) {
    const struct send_args *args = raw;
    return event_send(ctx, args->tag, args->data, &args->extras, err) < 0
               ? NULL
               : value_bool(ctx->arena, true);
}

struct fire_args {
    struct value *data;
    const char *tag;
};

static const struct arg_spec fire_spec[] = {
    ARG(struct fire_args, data, ARG_ANY, "The event's data.", .required = true),
    ARG(struct fire_args, tag, ARG_TEXT, "Its tag.", .required = true),
    ARG_IGNORE("preload"),
    {0},
};

static struct value *fire(struct function_context *ctx, const void *raw, struct error *err) {
    const struct fire_args *args = raw;
    return fire_here(ctx, args->tag, args->data, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

static struct value *fire_master(struct function_context *ctx, const void *raw, struct error *err) {
    const struct fire_args *args = raw;
    if (!ctx->source && ctx->conf->kind != CONF_MASTER)
        return value_bool(ctx->arena, false);
    return send_up(ctx, args->tag, args->data, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

const struct function_def event_functions[] = {
    {"event.fire", fire, fire_spec, .doc = "Fire an event on this agent's own bus."},
    {"event.fire_master", fire_master, fire_spec,
     .doc = "Send any value to the masters above as an event. False with no master."},
    {"event.send", send, send_spec, .doc = "Send an event to the masters above."},
    {0},
};
