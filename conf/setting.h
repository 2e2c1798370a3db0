/* The one table of settings. Checking, defaults, the sample files and the manual come from it. */
#pragma once
#include "conf/conf.h"

/* Each names the type of its field in struct conf. */
enum setting_type {
    SETTING_BOOL,         /* bool */
    SETTING_INT,          /* int64_t, from `min` to `max` */
    SETTING_SECONDS,      /* int64_t, in milliseconds; `min` and `max` are in seconds */
    SETTING_NUMBER,       /* No field. */
    SETTING_TEXT,         /* const char *, one of `choices` if there are any */
    SETTING_PATH,         /* const char *, below root_dir */
    SETTING_LOG_LEVEL,    /* enum log_level */
    SETTING_LIST,         /* struct conf_list; a lone string is a list of one */
    SETTING_FINGERPRINTS, /* struct conf_list */
    SETTING_PARENTS,      /* No field. */
    SETTING_STRUCTURE,    /* No field. Whatever the row's `check` passes. */
    SETTING_MAP,          /* const struct value * */
    SETTING_SCOPES,       /* const struct value *, a map of lists */
    SETTING_RULES,        /* The same; where it is written as a list, a key may come again. */
    SETTING_ROOTS,        /* const struct value *, a map of lists of paths */
};

struct setting {
    const char *name;
    unsigned kinds; /* The files that it belongs in. */
    enum setting_type type;
    size_t field;         /* An offset into struct conf, or 0 if it is only kept in `settings`. */
    const char *fallback; /* A YAML scalar, or NULL. "ROLE" stands for "master" or "minion". */
    const char *help;
    double min, max;
    const char *choices; /* Separated by spaces. */
    const char *section; /* On the first row of each. */
    int (*check)(struct arena *arena, const struct value *value, struct error *err);
};

extern const struct setting setting_table[];
extern const size_t setting_count;

/* "master" or "minion". */
const char *setting_file_name(enum conf_kind kind);
/* The row in either file, or NULL. */
const struct setting *setting_find(struct str name);
RETURNS_NONNULL struct value *setting_default(struct arena *arena, const struct setting *setting,
                                              enum conf_kind kind);
/* Returns `value` in its usual form, which may be a new value, or NULL with what is wrong. */
struct value *setting_check(struct arena *arena, const struct setting *setting, struct value *value,
                            struct error *err);
/* `path`, taken from the current folder if it is relative. */
RETURNS_NONNULL const char *setting_absolute(struct arena *arena, const char *path);
