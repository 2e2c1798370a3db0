/* The options with which `salt` and `salt-cp` say what their TARGET means. */
#pragma once
#include "cli/command.h"
#include "ops/job.h"

struct target_options {
    const char *type, *delimiter;
    struct option_number timeout_ms;
};

/* Rows for the options of a command, whose struct `owner` has these as its member `target`. */
#define TARGET_KIND(owner, letter, name, kind, help)                                               \
    OPTION(letter, name, OPTION_CHOICE, owner, target.type, NULL, "TARGET is " help,               \
           .choice = (kind))
#define TARGET_KINDS(owner)                                                                        \
    TARGET_KIND(owner, 'L', "list", "list",                                                        \
                "a list of names, parted by commas or spaces, and not a glob."),                   \
        TARGET_KIND(owner, 'E', "pcre", "pcre", "a regular expression for the start of a name."),  \
        TARGET_KIND(owner, 'G', "grain", "grain", "a grain and a glob, as in os:Deb*."),           \
        TARGET_KIND(owner, 'P', "grain-pcre", "grain_pcre", "a grain and a regular expression."),  \
        TARGET_KIND(owner, 'I', "pillar", "pillar", "a pillar key and a glob."),                   \
        TARGET_KIND(owner, 'J', "pillar-pcre", "pillar_pcre",                                      \
                    "a pillar key and a regular expression."),                                     \
        TARGET_KIND(owner, 'S', "ipcidr", "ipcidr", "an IP address or a subnet."),                 \
        TARGET_KIND(owner, 'N', "nodegroup", "nodegroup", "one of the master's `nodegroups`."),    \
        TARGET_KIND(owner, 0, "relay", "relay", "a relay, and means every agent behind it."),      \
        TARGET_KIND(owner, 'C', "compound", "compound",                                            \
                    "an expression: 'web* and G@os:Debian and not R@eu1'."),                       \
        OPTION(0, "delimiter", OPTION_TEXT, owner, target.delimiter, "TEXT",                       \
               "What parts the keys of a grain or pillar target, in place of a colon.")
#define TARGET_OPTIONS(owner)                                                                      \
    TARGET_KINDS(owner),                                                                           \
        OPTION('t', "timeout", OPTION_SECONDS, owner, target.timeout_ms, "SECONDS",                \
               "How long an agent has to start the job. One that is running it is waited for.")

/* As job_request does, for the target `text`. */
struct value *target_request(struct cli *cli, const struct target_options *options,
                             const char *text, const char *fun);
/* For a command whose one operand is a target, or else every agent: loads the config, connects to
 * the master, and gives a request for `op`. NULL on failure. */
struct value *target_query(struct cli *cli, const struct target_options *options, const char *op);
/* Says that no job was sent, and returns the exit code. `nothing` is printed, which keeps the
 * output valid for a script that parses it. */
int target_report_no_match(struct cli *cli, struct value *nothing);
/* A listed name that is no agent's fails the command. The master's warning has named it. */
bool target_lacks_listed_name(const struct job *job, const struct value *request);
