/* A command's connection to its master, and the requests that have short replies. */
#pragma once
#include "cli/command.h"
#include "router/client.h"

/* Sets `cli->client`, in place of any earlier connection. Call cli_start first. */
int master_connect(struct cli *cli, enum client_reach reach);
struct value *master_request(struct cli *cli, const char *op);
/* Gives the list of the reply's items, in the command's arena, or NULL. */
struct value *master_call(struct cli *cli, const struct value *request);
/* The same for a reply that is a single item of this type. */
struct value *master_call_one(struct cli *cli, const struct value *request, enum value_type type);
/* Prints the `warnings` of a reply on standard error. */
void master_warnings(struct cli *cli, const struct value *reply);

struct items {
    struct value **at;
    size_t len;
};

/* The items of a list; none for NULL or for any other value. */
static inline struct items items_of(const struct value *list) {
    return value_is(list, VALUE_LIST) ? (struct items){list->list.items, list->list.len}
                                      : (struct items){0};
}

static inline bool flag_of(const struct value *map, const char *key) {
    return value_truthy(value_get(map, key));
}

/* A relay's address is its name and a slash. */
static inline struct str relay_name_of(struct str address) {
    return str_slice(address, 0, address.len - str_ends_with(address, STR("/")));
}

/* Orders a list of strings by their bytes. */
void sort_names(struct value *list);
