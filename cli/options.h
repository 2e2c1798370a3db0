/* Command-line options, declared once in tables that drive both parsing and --help.
 *
 * The habits are those of Salt's commands: options may come anywhere, as --name=value, --name value
 * or -xVALUE; a long name may be cut to any unique prefix; and "--" ends the options. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

/* Each kind names the type of the field that it fills. */
enum option_kind {
    OPTION_FLAG,     /* bool */
    OPTION_UNFLAG,   /* bool, cleared: the opposite of another option. */
    OPTION_TEXT,     /* const char * */
    OPTION_CHOICE,   /* const char *, set to `choice`. Options that share it exclude each other. */
    OPTION_INT,      /* struct option_number */
    OPTION_SECONDS,  /* struct option_number, in milliseconds. Takes s, m, h or d as a unit. */
    OPTION_LIST,     /* struct value *: strings, split at commas and gathered over repeats. */
    OPTION_REPEATED, /* struct value *: strings, one for each time that it is given. */
    OPTION_COUNT,    /* int: how often it is given. */
    OPTION_TEXTS,    /* The same, but not split. */
};

struct option_number {
    bool given;
    int64_t value;
};

struct option_spec {
    char letter; /* Or 0. If two groups use a letter, the earlier one gets it. */
    const char *name;
    enum option_kind kind;
    size_t offset;
    const char *operand; /* What --help calls the value. NULL if the option takes none. */
    const char *help;
    const char *alias; /* A second long name, or NULL. */
    const char *choice;
};

/* A row of a table. Designators for `alias` and `choice` may follow the help. */
#define OPTION(letter_, name_, kind_, type, field, operand_, ...)                                  \
    {                                                                                              \
        .letter = (letter_), .name = (name_), .kind = (kind_), .offset = offsetof(type, field),    \
        .operand = (operand_), .help = __VA_ARGS__                                                 \
    }

struct option_group {
    const char *title;
    const struct option_spec *specs; /* Ends with a zeroed row. */
    void *values;                    /* The struct that the offsets refer to. */
};

struct words {
    char **items;
    size_t len;
};

/* The words after the first `count`. */
static inline struct words words_after(struct words words, size_t count) {
    return (struct words){words.items + count, words.len - count};
}

/* Fills the groups' structs from `argv`, whose first word is the program's name, and gives the
 * words that are no options. All of it points into `argv` and `arena`. Not thread-safe. */
int options_parse(struct arena *arena, const struct option_group *groups, size_t group_count,
                  struct words argv, struct words *operands, struct error *err);
void options_add_help(struct buf *out, const struct option_group *groups, size_t group_count);
/* Appends `text` and a line break, wrapped to fit a terminal. The line so far is `indent` wide. */
void options_add_wrapped(struct buf *out, const char *text, size_t indent);
