#include "api/clients.h"

#include "api/command.h"
#include "api/local_clients.h"
#include "api/login.h"
#include "ops/runner.h"

enum {
    MAX_COMMANDS = 1000
};

/* Gives {fun, user, return, retcode, success}, which is the data of Salt's event for the call. */
static struct value *run_at_master(struct api_call *call, enum runner_kind kind,
                                   const struct value *command) {
    const char *fun = value_get_text(command, "fun", "");
    struct runner_call runner = {.session = &call->session};
    struct arguments arguments;
    if (command_to_arguments(call->arena, command, &arguments, &call->err) < 0)
        return NULL;
    struct value *result =
        runner_delegate(&runner, kind, fun, arguments.positional, arguments.keywords);
    if (!result)
        return NULL;
    struct value *data = value_map(call->arena);
    value_set(data, "fun",
              value_printf(call->arena, "%s.%s", kind == RUNNER_WHEEL ? "wheel" : "runner", fun));
    value_set_text(data, "user", call->login.user);
    value_set(data, "return", result);
    value_set_int(data, "retcode", runner.retcode);
    value_set_bool(data, "success", !runner.retcode);
    return data;
}

static int append_as_event(struct value *returns, struct value *data) {
    if (!data)
        return -1;
    struct value *event = value_map(returns->list.arena);
    value_set(event, "data", data);
    value_append(returns, event);
    return 0;
}

static int runner_run(struct api_call *call, struct value *command, struct value *returns) {
    struct value *data = run_at_master(call, RUNNER_PLAIN, command);
    if (!data || command_flag(call->arena, command, "full_return"))
        return append_as_event(returns, data);
    value_append(returns, value_get(data, "return"));
    return 0;
}

static int wheel_run(struct api_call *call, struct value *command, struct value *returns) {
    return append_as_event(returns, run_at_master(call, RUNNER_WHEEL, command));
}

static const struct api_client {
    const char *name;
    int (*run)(struct api_call *call, struct value *command, struct value *returns);
} clients[] = {
    {"local", local_run},
    {"local_async", local_run_async},
    {"local_batch", local_run_batch},
    {"local_subset", local_run_subset},
    {"runner", runner_run},
    {"wheel", wheel_run},
};

struct value *clients_names(struct arena *arena) {
    struct value *names = value_list(arena);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        value_append(names, value_text(arena, clients[i].name));
    return names;
}

static void explain_unknown(const char *name, struct error *err) {
    if (!*name)
        error_format(err, 0, "a command needs a client; if it is JSON, say so in Content-Type");
    else if (strcmp(name, "runner_async") == 0 || strcmp(name, "wheel_async") == 0)
        error_format(err, 0,
                     "%s is not supported, since only jobs have ids; use %.*s, whose call goes on "
                     "if you hang up",
                     name, (int)strcspn(name, "_"), name);
    else
        error_format(err, 0, "there is no client named '%.100s'; GET / lists them", name);
}

static const struct api_client *find_client(struct api_call *call, const char *name) {
    struct items enabled = items_of(call->settings->clients);
    for (const struct api_client *client = clients; client < clients + COUNT_OF(clients);
         client++) {
        if (strcmp(client->name, name) != 0)
            continue;
        for (size_t i = 0; i < enabled.len; i++)
            if (value_is_text(enabled.at[i], name))
                return client;
        error_format(&call->err, 0, "the client %s is off: netapi_enable_clients does not list it",
                     name);
        return NULL;
    }
    explain_unknown(name, &call->err);
    return NULL;
}

static int run_one(struct api_call *call, struct value *command, const char *name,
                   struct value *returns) {
    if (command->type != VALUE_MAP)
        return error_set(&call->err, "a command must be a mapping, not %s",
                         value_type_name(command));
    const struct api_client *client =
        find_client(call, name ?: value_get_text(command, "client", ""));
    if (!client ||
        (!call->session.client && master_connect(&call->session, CLIENT_RUNNING_MASTER) < 0))
        return -1;
    if (client->run(call, command, returns) == 0)
        return 0;
    if (api_was_denied(call)) /* Salt's clients know no other status for it. */
        call->status = STATUS_UNAUTHORIZED;
    return -1;
}

struct value *clients_run(struct api_call *call, struct value *commands, const char *client) {
    struct items all =
        commands->type == VALUE_LIST ? items_of(commands) : (struct items){&commands, 1};
    struct value *returns = value_list(call->arena);
    bool has_login = call->login.user;
    if (!all.len || all.len > MAX_COMMANDS) {
        error_format(&call->err, 0, "a request must hold 1 to %d commands", MAX_COMMANDS);
        return NULL;
    }
    for (size_t i = 0; i < all.len; i++) {
        if ((has_login || login_from_fields(call, all.at[i]) == 0) &&
            run_one(call, all.at[i], client, returns) == 0)
            continue;
        if (i)
            error_prefix(&call->err, "command %zu, after those before it had run", i + 1);
        return NULL;
    }
    return returns;
}
