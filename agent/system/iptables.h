/* The packet filter, through iptables and ip6tables. */
#pragma once
#include "agent/system/work.h"

struct iptables_target {
    const char *table, *chain, *family;
};

#define IPTABLES_TABLE(owner)                                                                      \
    ARG_AS("table", owner, target.table, ARG_TEXT, "The table.", .fallback = "filter")
#define IPTABLES_CHAIN(owner, text, needed)                                                        \
    ARG_AS(text, owner, target.chain, ARG_TEXT, "The chain.", .required = (needed))
#define IPTABLES_FAMILY(owner)                                                                     \
    ARG_AS("family", owner, target.family, ARG_TEXT, "ipv4 or ipv6.", .fallback = "ipv4")

/* A rule as a command line has it, from keywords such as {protocol: tcp, dport: 22, jump: DROP}. */
const char *iptables_build_rule(struct arena *arena, const struct value *keywords,
                                struct error *err);

/* The tool for `action`, such as "-A", on the chain. `first` is a word to follow the chain, and
 * `rule` a line of words to follow that. Either may be NULL. */
struct program *iptables_tool(struct function_context *ctx, const struct iptables_target *target,
                              const char *action, const char *first, const char *rule,
                              struct error *err);
/* 1, 0 or -1. */
int iptables_has_rule(struct function_context *ctx, const struct iptables_target *target,
                      const char *rule, struct error *err);

struct iptables_listing {
    bool exists;
    const char *policy; /* NULL for a chain of the user's. */
    size_t rules;
};
/* Of the chain, or without one of the whole table. */
int iptables_list(struct function_context *ctx, const struct iptables_target *target,
                  struct iptables_listing *listing, struct error *err);

/* `file` unless that is NULL, else where this distribution loads its rules from at boot. */
RETURNS_NONNULL const char *iptables_file(struct function_context *ctx, const char *family,
                                          const char *file);
/* Whether `file` has the rules that are in force: 1, 0 or -1. */
int iptables_is_saved(struct function_context *ctx, const char *family, const char *file,
                      struct error *err);
/* Adds the work of saving those that are in force by then. */
void iptables_save(struct work *work, const char *family, const char *file);
