/* Hosts, their groups, and the variables of both. All of it lives in the project's arena. */
#pragma once
#include "render/playbook/project.h"

#define INVENTORY_MAX_HOSTS 1000000

struct host_list {
    struct inventory_host **items;
    size_t len, cap;
};

struct group_list {
    struct inventory_group **items;
    size_t len, cap;
};

struct inventory_host {
    const char *name;
    const char *source; /* The file that first named it, or NULL. */
    struct value *vars;
    /* What a run adds, from the weakest: maps, or NULL while there is nothing. */
    struct value *facts;      /* From the host. Never templated. */
    struct value *included;   /* By include_vars. */
    struct value *set;        /* By set_fact, from what the operator wrote. Already templated. */
    struct value *registered; /* Results, and what set_fact made of them. Never templated. */
    struct value *added;      /* By add_host. As `registered`, but ranks just above `vars`. */
    void *state;              /* The runner's. */

    /* Private. */
    struct group_list groups;
    struct value *layers;
    uint64_t layers_at, seen_at;
};

struct inventory_group {
    const char *name;
    struct value *vars;

    /* Private. */
    struct host_list hosts;
    struct group_list children, parents;
    struct value *members, *from_files;
    uint64_t members_at, files_at, seen_at;
    size_t depth;
};

struct inventory {
    struct project *project;
    struct value *groups; /* By name, in order: objects that hold an inventory_group. */

    /* Private. */
    struct value *hosts, *folders, *memberships, *stand_ins;
    const char *playbook_folder;
    struct inventory_group *all, *ungrouped;
    struct inventory_host *localhost;
    uint64_t version, folders_version, visit;
};

void host_list_add(struct arena *arena, struct host_list *list, struct inventory_host *host);
/* A list of strings. */
RETURNS_NONNULL struct value *host_list_names(struct arena *arena, struct host_list list);

RETURNS_NONNULL struct inventory *inventory_new(struct project *project);
/* Adds a file in INI, YAML or JSON, a program that prints one, a folder of those, or names parted
 * by commas. An error names the file and line. */
int inventory_load(struct inventory *inventory, const char *source, struct error *err);
int inventory_read_ini(struct inventory *inventory, const char *path, struct str text,
                       struct error *err);
/* Has group_vars and host_vars beside a playbook count, in place of the last one's. */
void inventory_use_playbook_folder(struct inventory *inventory, const char *folder);

/* These find it, or else add it. */
RETURNS_NONNULL struct inventory_host *inventory_host(struct inventory *inventory, struct str name);
RETURNS_NONNULL struct inventory_group *inventory_group(struct inventory *inventory,
                                                        struct str name);
void inventory_join(struct inventory *inventory, struct inventory_group *group,
                    struct inventory_host *host);
/* Fails if that would make a group its own ancestor. */
int inventory_adopt(struct inventory *inventory, struct inventory_group *parent,
                    struct inventory_group *child, struct error *err);
/* Adds the hosts of "web[01:20]:2222" to `group`, with the map `vars` unless that is NULL. */
int inventory_add_hosts(struct inventory *inventory, struct inventory_group *group,
                        const char *source, struct str pattern, const struct value *vars,
                        struct error *err);

/* For add_host: "name:port", and a map of finished values that it keeps. */
struct inventory_host *inventory_add_host(struct inventory *inventory, struct str name,
                                          struct value *vars, struct error *err);
/* The host of that name, or else a stand-in that is in no group. */
RETURNS_NONNULL struct inventory_host *inventory_delegate(struct inventory *inventory,
                                                          struct str name);

/* NULL if there is none. `localhost` is always there, though in no group unless it was added. */
struct inventory_host *inventory_find(struct inventory *inventory, struct str name);
/* The list of the names of its hosts at any depth, never to be changed. */
RETURNS_NONNULL const struct value *inventory_members(struct inventory *inventory,
                                                      struct inventory_group *group);
/* The sorted list of the names of its groups, less `all`. */
RETURNS_NONNULL struct value *inventory_group_names(struct inventory *inventory,
                                                    struct arena *arena,
                                                    struct inventory_host *host);
/* The list of the maps that hold its variables, from the weakest. Reads files on first use. */
const struct value *inventory_layers(struct inventory *inventory, struct inventory_host *host,
                                     struct error *err);

/* Appends the hosts that a pattern such as "web*:&prod:!web[0]" selects. The list `unmatched`, or
 * NULL, gets each part that names nothing. */
int inventory_select(struct inventory *inventory, struct arena *arena, struct str pattern,
                     struct host_list *hosts, struct value *unmatched, struct error *err);
