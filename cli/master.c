#include "cli/master.h"

#include <stdlib.h>

static void release_client(void *object) {
    client_free(((struct cli *)object)->client);
}

int master_connect(struct cli *cli, enum client_reach reach) {
    struct client *client = client_new(cli->conf, reach, &cli->err);
    if (!client)
        return -1;
    if (!cli->client)
        arena_defer(cli->arena, release_client, cli);
    client_free(cli->client);
    cli->client = client;
    return 0;
}

struct value *master_request(struct cli *cli, const char *op) {
    struct value *request = value_map(cli->arena);
    value_set_text(request, "op", op);
    return request;
}

struct value *master_call(struct cli *cli, const struct value *request) {
    return client_call(cli->client, cli->arena, request, &cli->err);
}

struct value *master_call_one(struct cli *cli, const struct value *request, enum value_type type) {
    struct value *items = master_call(cli, request);
    if (!items)
        return NULL;
    if (items->list.len == 1 && items->list.items[0]->type == type)
        return items->list.items[0];
    error_format(&cli->err, 0, "the master's reply to '%s' cannot be read",
                 value_get_text(request, "op", ""));
    return NULL;
}

void master_warnings(struct cli *cli, const struct value *reply) {
    struct items warnings = items_of(value_get(reply, "warnings"));
    for (size_t i = 0; i < warnings.len; i++)
        if (warnings.at[i]->type == VALUE_STR)
            cli_warn(cli, "warning: %s", warnings.at[i]->str.data);
}

static int compare_names(const void *a, const void *b) {
    return str_compare((*(struct value *const *)a)->str, (*(struct value *const *)b)->str);
}

void sort_names(struct value *list) {
    if (list->list.len > 1)
        qsort(list->list.items, list->list.len, sizeof *list->list.items, compare_names);
}
