/* The transforms of text, each with its arguments. Run again on its own result, none changes
 * anything, unless a replacement is made that its pattern matches anew. */
#pragma once
#include "agent/edit/edit.h"

struct replace_args {
    struct str pattern, repl, not_found_content;
    int64_t count;
    struct value *flags, *bufsize;
    bool append_if_not_found, prepend_if_not_found, ignore_if_missing, backslash_literal;
    struct edit_options options;
};
extern const struct arg_spec replace_spec[];
/* The edit of `path` that `args` describe. */
struct edit replace_edit(struct arena *arena, const char *path, const struct replace_args *args);
/* `flags` is a number, a name or a list of names; NULL means MULTILINE. Returns them, or -1. */
int replace_flags(const struct value *flags, struct error *err);
/* Whether the pattern speaks of carriage returns, and so has to see them. */
bool replace_wants_raw(struct str pattern);

struct line_args {
    struct str content, match, before, after;
    const char *mode, *location;
    bool show_changes, backup, quiet, indent;
};
extern const struct arg_spec line_spec[];
struct edit line_edit(struct arena *arena, const char *path, const struct line_args *args);

struct block_args {
    struct str marker_start, marker_end, content, insert_before_match, insert_after_match;
    bool append_if_not_found, prepend_if_not_found;
    struct value *append_newline; /* NULL or None: only if the content lacks one. */
    struct edit_options options;
};
extern const struct arg_spec block_spec[];
struct edit block_edit(struct arena *arena, const char *path, const struct block_args *args);

struct comment_args {
    struct str regex, mark;
    struct edit_options options;
    bool uncomment; /* This and the next are not bound. */
    bool insist;    /* Fail if the pattern is on no line, be it commented or not. */
};
extern const struct arg_spec comment_spec[];
struct edit comment_edit(struct arena *arena, const char *path, const struct comment_args *args);

struct keyvalue_args {
    const char *key, *uncomment;
    struct value *value, *key_values;
    struct str separator;
    int64_t count;
    bool append_if_not_found, prepend_if_not_found, key_ignore_case, value_ignore_case;
    bool show_changes, ignore_if_missing;
};
extern const struct arg_spec keyvalue_spec[];
struct edit keyvalue_edit(const char *path, const struct keyvalue_args *args);

struct addition_args {
    const struct value *chunks; /* A list of texts, each of one or more lines. */
    bool at_start;
    enum {
        ADD_UNLESS_SIMILAR, /* Unless the file has the chunk, give or take white space. */
        ADD_UNLESS_PRESENT, /* Unless it has just those lines. */
        ADD_UNLESS_HEADER,  /* Unless it opens with all the chunks. */
    } rule;
};
edit_transform addition_transform;
/* Whether `text` holds the lines of `chunk`, whole and in a row. */
bool addition_is_present(struct str text, struct str chunk);
