/* hosts: the hosts file. */
#include "agent/system/hosts.h"

#include "agent/system/texts.h"

struct hosts_args {
    const char *ip, *alias, *comment;
};

#define IP ARG(struct hosts_args, ip, ARG_TEXT, "The address.", .required = true)
#define ALIAS(text, doc) ARG_AS(text, struct hosts_args, alias, ARG_TEXT, doc, .required = true)

static const struct arg_spec ip_spec[] = {IP, {0}};
static const struct arg_spec host_spec[] = {ALIAS("host", "The name."), {0}};
static const struct arg_spec pair_spec[] = {IP, ALIAS("alias", "The name."), {0}};
static const struct arg_spec set_spec[] = {
    IP,
    ALIAS("alias", "Its names, with spaces between. None removes the address."),
    ARG(struct hosts_args, comment, ARG_TEXT, "A comment for its line."),
    {0},
};

static struct value *list_hosts(struct function_context *ctx, UNUSED const void *args,
                                struct error *err) {
    struct textfile file;
    return hosts_load(ctx, &file, err) < 0 ? NULL : hosts_table(&file);
}

static struct value *get_ip(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hosts_args *args = raw;
    const struct value *table = list_hosts(ctx, NULL, err);
    for (size_t i = 0; table && i < table->map.len; i++)
        if (texts_have(value_get(table->map.entries[i].value, "aliases"), args->alias))
            return table->map.entries[i].key;
    return table ? value_text(ctx->arena, "") : NULL;
}

static struct value *get_alias(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hosts_args *args = raw;
    const struct value *table = list_hosts(ctx, NULL, err);
    return table ? hosts_names(table, args->ip) : NULL;
}

static struct value *has_pair(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hosts_args *args = raw;
    const struct value *names = get_alias(ctx, args, err);
    return names ? value_bool(ctx->arena, texts_have(names, args->alias)) : NULL;
}

static struct value *set_pair(struct function_context *ctx, const struct hosts_args *args,
                              bool wanted, struct error *err) {
    struct textfile file;
    if (hosts_load(ctx, &file, err) < 0)
        return NULL;
    if (texts_have(hosts_names(hosts_table(&file), args->ip), args->alias) == wanted)
        return value_bool(ctx->arena, true);
    if (!wanted)
        hosts_remove(&file, args->ip, args->alias);
    else if (hosts_add(&file, args->ip, args->alias, err) < 0)
        return NULL;
    return hosts_store(&file, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

static struct value *add_host(struct function_context *ctx, const void *args, struct error *err) {
    return set_pair(ctx, args, true, err);
}

static struct value *rm_host(struct function_context *ctx, const void *args, struct error *err) {
    return set_pair(ctx, args, false, err);
}

static struct value *set_host(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hosts_args *args = raw;
    struct textfile file;
    if (hosts_load(ctx, &file, err) < 0 ||
        hosts_set(&file, args->ip, texts_words(ctx->arena, str_of(args->alias)), err) < 0 ||
        (args->comment && hosts_set_comment(&file, args->ip, args->comment, err) < 0))
        return NULL;
    return hosts_store(&file, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

const struct function_def hosts_functions[] = {
    {"hosts.list_hosts", list_hosts, .doc = "Return each address with its names and comment."},
    {"hosts.get_ip", get_ip, host_spec, .doc = "Return the first address of a name, or \"\"."},
    {"hosts.get_alias", get_alias, ip_spec, .doc = "Return the names of an address."},
    {"hosts.has_pair", has_pair, pair_spec, .doc = "Return whether an address has a name."},
    {"hosts.add_host", add_host, pair_spec, .doc = "Add a name to an address."},
    {"hosts.rm_host", rm_host, pair_spec, .doc = "Take a name from an address."},
    {"hosts.set_host", set_host, set_spec, .doc = "Replace the names of an address."},
    {0},
};
