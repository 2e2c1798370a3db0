/* A node's settings, read from Salt's config files and checked against the one table of settings.
 * Everything here lives in the conf's own arena. Paths are absolute, with root_dir applied. */
#pragma once
#include "base/error.h"
#include "base/log.h"
#include "base/value.h"

enum conf_kind {
    CONF_MASTER = 1, /* The `master` file: a top, or a relay if it has parents. */
    CONF_MINION = 2,
};

struct conf_list {
    const char **items;
    size_t len;
};

struct conf_parent {
    const char *host; /* A name or an address, without brackets. */
    int port;         /* For enrolment. */
};

struct conf {
    struct arena *arena;
    enum conf_kind kind;
    const char *folder;     /* Where the files were read from. */
    struct value *settings; /* Every key, merged, with defaults: Salt's `opts`. */
    bool is_partial;        /* See conf_load_readable. */

    const char *id;
    bool id_is_host_name; /* No file gave one. */
    const char *user;     /* NULL to stay as started. */
    const char *root_dir, *pki_dir, *cachedir, *sock_dir, *pidfile, *syndic_pidfile;
    const char *log_file, *syndic_log_file;
    enum log_level log_level, log_level_logfile;
    const char *output; /* NULL for each command's own default. */

    /* From `master` and `master_port`, or from `syndic_master` and `syndic_master_port`. */
    struct conf_parent *parents;
    size_t parent_count;
    bool failover; /* `master_type: failover`: one parent at a time. */
    bool random_master;
    struct conf_list master_finger; /* Or `syndic_finger`. Each parent must have one of these. */
    struct conf_list join_token;
    struct conf_list trusted_masters; /* Fingerprints. Empty to trust every ancestor. */
    int64_t heartbeat_interval_ms;    /* A link that is silent for three of these is down. */

    /* Masters and relays. */
    const char *interface;
    int64_t publish_port, ret_port;
    bool order_masters, auto_accept;
    const char *autosign_file, *autoreject_file; /* Or NULL. */
    const struct value *nodegroups;              /* A map. */
    const struct value *relay_scopes;            /* A map from a relay's name to a list of globs. */
    int64_t timeout_ms;
    int64_t keep_jobs_seconds; /* Or from `keep_jobs`. 0 for no limit of age. */
    int64_t job_history_max_bytes;
    int64_t max_pending_keys;
    int64_t enrolment_rate; /* Requests a second. */

    /* Agents. */
    const struct value *grains; /* A map. */
    bool file_client_local;
    int64_t process_count_max; /* Always positive. */
    int64_t outbox_max_bytes, result_max_bytes;

    /* States and pillar. Their rarer settings are read from `settings`, already checked. */
    const struct value *file_roots,
        *pillar_roots;               /* Maps from an environment to a list of paths. */
    const char *saltenv, *pillarenv; /* Or NULL. */
    const char *state_top, *state_output, *default_top, *hash_type;
    const char *top_file_merging_strategy, *pillar_source_merging_strategy;
    struct conf_list env_order;
    const struct value *jinja_env, *jinja_sls_env; /* Maps. */
    int64_t file_cache_max_bytes, pillar_timeout_ms, pillar_workers_max;
    bool pillarenv_from_saltenv, pillar_merge_lists, state_verbose, failhard, test;
};

/* Reads `folder`/master or `folder`/minion with all that it includes; a missing file gives the
 * defaults. An error names the file, line and key. Keys that are ignored get a logged warning. */
struct conf *conf_load(enum conf_kind kind, const char *folder, struct error *err);
/* For an ordinary user's commands, which need little more than the way to the socket. Leaves out
 * the files that this user may not read, and then sets `is_partial`. */
struct conf *conf_load_readable(enum conf_kind kind, const char *folder, struct error *err);
/* Rebuilds a conf from another's `folder` and `settings`, reading no file and warning of nothing.
 */
struct conf *conf_from_settings(enum conf_kind kind, const char *folder,
                                const struct value *settings, struct error *err);
void conf_free(struct conf *conf); /* NULL is a no-op. */
DEFINE_CLEANUP(struct conf, conf_free)
