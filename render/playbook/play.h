/* Playbooks as trees. A play, a role, an import and a block are all nodes that hand their keywords
 * and variables down to the tasks below them. Values are as written, and templated when used. */
#pragma once
#include "render/playbook/project.h"

/* Of blocks, roles, imports and includes within each other. */
#define PLAY_MAX_DEPTH 200
#define PLAY_MAX_TASKS 2000000
#define PLAY_BECOME_METHODS "sudo su ansible.builtin.sudo ansible.builtin.su"

struct task_list {
    struct task **items;
    size_t len, cap;
};

struct play_role {
    const char *name, *folder;
    struct value *defaults, *vars; /* Maps, with those of its dependencies beneath its own. */
    const char *identity;          /* Equal for uses that count as the same. */
    bool repeats;                  /* It runs even if the same use has run on that host. */
};

struct task {
    const struct task *parent;
    struct play *play;
    const struct play_role *role; /* The nearest, or NULL. */
    const char *file;
    uint32_t line, depth;
    bool is_handler;
    const char *doubt;             /* Why it may never run, or its failure not count; or NULL. */
    const struct value *keywords;  /* A map. */
    const struct value *vars;      /* A map, or NULL, like the next two. */
    const struct value *params;    /* Of a role or an include: stronger than set_fact. */
    const struct value *loop_vars; /* The item that an include ran for. Already templated. */
    bool loop_vars_are_foreign;

    const char *action; /* Less "ansible.builtin.". NULL for a node that holds others. */
    const struct value *args;
    const struct value *loop; /* Or NULL. */
    const char *loop_lookup;  /* NAME in `with_NAME`, or NULL. */

    struct task_list body, rescue, always;
};

enum play_section {
    PLAY_PRE_TASKS,
    PLAY_TASKS, /* Roles come first. */
    PLAY_POST_TASKS,
    PLAY_SECTIONS,
};

struct play {
    struct task *root; /* Has the play's keywords. Its parents are imports of playbooks. */
    const char *folder;
    struct task_list sections[PLAY_SECTIONS];
    struct task_list handlers; /* Only actions. Including a role adds to them. */
    struct value *vars;        /* A map. */
    struct value *vars_files;  /* A list. */
    /* Maps, of all the roles that are listed or imported. */
    struct value *role_defaults, *role_vars, *role_names;
    size_t task_count;
};

struct play_list {
    struct play **items;
    size_t len, cap;
};

/* These fail on what is malformed, naming the file and line. What is well formed but not supported
 * is left out, and added to the project's lacks. */

/* Appends the plays of a playbook, and of those that it imports. */
int playbook_load(struct project *project, const char *path, struct play_list *plays,
                  struct error *err);
/* The play that `source` describes, as if it stood in `file`. `parent` may be NULL. */
struct play *play_read(struct project *project, const struct task *parent, const char *file,
                       const struct value *source, struct error *err);
/* What an include_tasks or include_role with these finished arguments brings in. */
struct task *task_include(struct project *project, const struct task *include,
                          const struct value *args, struct error *err);

bool task_is_include(const struct task *task);
/* The keyword of the task, or else of the nearest node above it that has it, or NULL. */
const struct value *task_keyword(const struct task *task, const char *name);
void task_list_add(struct arena *arena, struct task_list *list, struct task *task);
/* Calls `visit` for each action, until one fails. */
int task_list_visit(struct task_list tasks, int (*visit)(void *data, struct task *task),
                    void *data);
