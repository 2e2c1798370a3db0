/* What the playbooks of one command share: settings, files, inventory and variables. It all lives
 * in one arena, and serves one thread. */
#pragma once
#include "render/playbook/settings.h"

#define PROJECT_FILE_MAX_BYTES ((size_t)1 << 30)

/* Ansible's exit codes, which an error carries as its code, negated. */
enum {
    PLAYBOOK_EXIT_ERROR = 1,
    PLAYBOOK_EXIT_FAILED = 2,
    PLAYBOOK_EXIT_UNREACHABLE = 4,
    PLAYBOOK_EXIT_UNREADABLE = 4,
    PLAYBOOK_EXIT_BAD_OPTIONS = 5,
};

struct task;

/* Something that a playbook asks for, and that is not here. */
struct lack {
    const char *file;
    uint32_t line;
    const char *kind, *name; /* Such as "module" and "win_ping". */
    const char *note;        /* Or NULL. */
    const char *doubt;       /* Why it may never matter, or NULL. */
};

enum action_form {
    ACTION_UNKNOWN,
    ACTION_KEYED,
    ACTION_COMMAND, /* Its string of arguments is a command line. */
};

struct project {
    struct arena *arena;
    struct playbook_settings settings;
    const char *folder; /* Of the playbook being read or run. */
    struct inventory *inventory;
    struct value *passwords;  /* A list, for vaults. */
    struct value *extra_vars; /* A map. */
    struct value *run_vars;   /* A map of the special variables that are the same for all hosts. */
    struct lack *lacks;
    size_t lack_count, lack_cap;

    /* Templating sets these, and whoever asks clears them first. */
    bool saw_foreign;   /* It read something that a host or a lookup supplied. */
    bool saw_undefined; /* It failed for want of a variable. */

    /* Set by the caller. */
    enum action_form (*form_of)(const char *action);
    void (*warn)(void *context, const char *text);
    void *context;

    struct value *documents; /* Each file that has been loaded, by path. */

    /* Private. */
    struct value *secrets, *environments;
    int depth;
};

RETURNS_NONNULL struct project *project_new(struct arena *arena);
void project_warn(struct project *project, const char *format, ...) PRINTF_LIKE(2, 3);
/* Borrows the strings. */
void project_lacks(struct project *project, struct lack lack);

/* The bytes of a file as a string in `arena`, decrypted if it is a vault and `decrypts`. */
struct value *project_read(struct project *project, struct arena *arena, const char *path,
                           bool decrypts, struct error *err);
/* The same, but a file that is executable is run, with `argument` unless that is NULL. */
struct value *project_read_or_run(struct project *project, const char *path, const char *argument,
                                  struct error *err);
/* A YAML or JSON file, read once and never to be changed. */
const struct value *project_load(struct project *project, const char *path, struct error *err);
/* The same for one that holds a mapping, or nothing. */
const struct value *project_load_vars(struct project *project, const char *path, struct error *err);
/* `stem` itself or with one of YAML's endings, or NULL if there is no such file or folder. */
const char *project_find_yaml(struct arena *arena, const char *stem);
/* Lays over `into` the variables of that file, or of each file below that folder, if it exists. */
int project_merge_vars(struct project *project, const char *stem, struct value *into,
                       struct error *err);
/* The text of a `!vault` value, decrypted once. */
struct value *project_secret(struct project *project, const struct value *sealed,
                             struct error *err);

/* Paths. */
bool path_is_folder(const char *path);
bool path_exists(const char *path);
RETURNS_NONNULL const char *path_folder_of(struct arena *arena, const char *path);
/* `path` with "~" expanded, and under `folder` unless it is absolute. NULL is the working one. */
RETURNS_NONNULL const char *path_under(struct arena *arena, const char *folder, const char *path);
/* The list of the names in a folder, sorted. */
struct value *path_list(struct arena *arena, const char *folder, struct error *err);
