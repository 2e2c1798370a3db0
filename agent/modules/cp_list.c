/* cp.*: what the state tree holds. */
#include "agent/content.h"

struct list_args {
    const char *saltenv;
    struct str prefix;
};

#define ENV_ROW ARG(struct list_args, saltenv, ARG_TEXT, "The environment.")

static const struct arg_spec env_spec[] = {ENV_ROW, {0}};

static const struct arg_spec list_spec[] = {
    ENV_ROW,
    ARG(struct list_args, prefix, ARG_STR, "What the paths start with."),
    {0},
};

/* Gives `pick` each entry that has the prefix, with `result` to add to. */
static struct value *gather(struct function_context *ctx, const struct list_args *args,
                            void (*pick)(const struct files_entry *entry, struct value *result),
                            struct value *result, struct error *err) {
    const struct files *files = content_files(ctx, err);
    struct files_list list = {0};
    if (!files ||
        files_list(files, ctx->arena, content_saltenv(ctx, args->saltenv), STR(""), &list, err) < 0)
        return NULL;
    struct str prefix = args->prefix;
    prefix.len -= str_ends_with(prefix, STR("/"));
    for (size_t i = 0; i < list.len; i++)
        if (str_starts_with(str_of(list.items[i].path), prefix))
            pick(&list.items[i], result);
    return result;
}

static void pick_file(const struct files_entry *entry, struct value *list) {
    if (!entry->is_folder)
        value_append(list, value_text(list->list.arena, entry->path));
}

static void pick_folder(const struct files_entry *entry, struct value *list) {
    if (entry->is_folder)
        value_append(list, value_text(list->list.arena, entry->path));
}

static void pick_link(const struct files_entry *entry, struct value *map) {
    if (entry->link)
        value_set_text(map, entry->path, entry->link);
}

static void pick_state(const struct files_entry *entry, struct value *map) {
    struct str name = str_of(entry->path);
    if (entry->is_folder || !str_ends_with(name, STR(".sls")))
        return;
    name.len -= strlen(str_ends_with(name, STR("/init.sls")) ? "/init.sls" : ".sls");
    CLEANUP(freep) char *dotted = str_dup(name);
    for (char *slash = dotted; (slash = strchr(slash, '/'));)
        *slash = '.';
    value_set_bool(map, dotted, true);
}

static struct value *list_master(struct function_context *ctx, const void *args,
                                 struct error *err) {
    return gather(ctx, args, pick_file, value_list(ctx->arena), err);
}

static struct value *list_master_dirs(struct function_context *ctx, const void *args,
                                      struct error *err) {
    return gather(ctx, args, pick_folder, value_list(ctx->arena), err);
}

static struct value *list_master_symlinks(struct function_context *ctx, const void *args,
                                          struct error *err) {
    return gather(ctx, args, pick_link, value_map(ctx->arena), err);
}

static struct value *list_states(struct function_context *ctx, const void *args,
                                 struct error *err) {
    struct value *names = gather(ctx, args, pick_state, value_map(ctx->arena), err);
    if (!names)
        return NULL;
    value_sort_keys(names);
    struct value *list = value_list(ctx->arena);
    for (size_t i = 0; i < names->map.len; i++)
        value_append(list, names->map.entries[i].key);
    return list;
}

static struct value *envs(struct function_context *ctx, UNUSED const void *args,
                          struct error *err) {
    const struct files *files = content_files(ctx, err);
    return files ? files_environments(files, ctx->arena, err) : NULL;
}

const struct function_def cp_list_functions[] = {
    {"cp.envs", envs, .doc = "List the environments."},
    {"cp.list_master", list_master, list_spec, .doc = "List the files of the state tree."},
    {"cp.list_master_dirs", list_master_dirs, list_spec,
     .doc = "List the folders of the state tree."},
    {"cp.list_master_symlinks", list_master_symlinks, list_spec,
     .doc = "Return the symbolic links of the state tree, with their targets."},
    {"cp.list_states", list_states, env_spec, .doc = "List the names of the SLS files."},
    {0},
};
