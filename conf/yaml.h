/* YAML in Salt's dialect, read and written with libyaml.
 *
 * Scalars follow YAML 1.1 (yes, no, 0x1f, 1_000, 1:30), except that a leading zero does not mean
 * octal and dates stay text. An integer past 64 bits stays text too. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

#define YAML_MAX_BYTES ((size_t)256 << 20)
/* Aliases may add this many values to a document, and YAML_MAX_BYTES of text. */
#define YAML_MAX_ALIASED_VALUES 2000000

struct yaml_position {
    size_t line, column; /* From 1. */
};

/* Reads one document into `arena`; an empty one is null. Every key and value gets its `line`, and
 * an alias is a copy. Time and memory are linear in the text and what its aliases add.
 *
 * Fails on bad syntax, a duplicate key, a tag that is not standard, nesting past VALUE_MAX_DEPTH
 * and the limits above. The error reads "name:line:column: cause", or is the cause alone if `name`
 * is NULL. The place also goes to `*failed_at`, unless that is NULL. */
struct value *yaml_load(struct arena *arena, struct str text, const char *name,
                        struct yaml_position *failed_at, struct error *err);
/* The same for a stranger's text. Aliases may add one value and 16 bytes for each byte of it. */
struct value *yaml_load_untrusted(struct arena *arena, struct str text, const char *name,
                                  struct error *err);
/* The same for files that were not written for Salt, in which 0644 is octal. Returns a list with
 * an item for each document. */
struct value *yaml_load_standard(struct arena *arena, struct str text, const char *name,
                                 struct error *err);
/* Reads one document as Ansible does: 0644 is octal, the later of two equal keys wins, and a value
 * tagged !vault or !unsafe becomes a map with one of these keys. */
#define YAML_VAULT_KEY "__ansible_vault"
#define YAML_UNSAFE_KEY "__ansible_unsafe"
struct value *yaml_load_ansible(struct arena *arena, struct str text, const char *name,
                                struct error *err);
/* What `text` means as an unquoted scalar: null, a boolean, a number, or else itself. */
RETURNS_NONNULL struct value *yaml_resolve(struct arena *arena, struct str text);

enum yaml_layout {
    YAML_LAYOUT_BLOCK, /* PyYAML's default_flow_style=False. */
    YAML_LAYOUT_FLOW,  /* True. */
    YAML_LAYOUT_MIXED, /* None: flow for lists and maps that hold only scalars. */
};

/* A zeroed style, or NULL, gives block layout with keys in their own order. */
struct yaml_style {
    enum yaml_layout layout;
    bool sort_keys;
    bool allow_unicode;  /* Else non-ASCII text is escaped. */
    bool explicit_start; /* Opens with "---". */
    bool explicit_end;   /* Closes with "...". */
    char quote;          /* PyYAML's default_style for every scalar: 0, or one of ' " | > */
    int indent;          /* From 2 to 9; anything else means 2. */
    int width;           /* Where long lines fold: 0 for 80, and -1 for never. */
};

/* Appends one document, which ends in a line break. Controls are escaped, and a byte that is not
 * UTF-8 is shown as \xNN. Whatever lies deeper than VALUE_MAX_DEPTH, or inside itself, is null. */
void yaml_add(struct buf *out, const struct value *value, const struct yaml_style *style);
