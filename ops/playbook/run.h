/* Runs plays in Ansible's order: task by task, with all hosts of a task in flight at once. It knows
 * no terminal, and tells a watcher what happens. One thread. */
#pragma once
#include "ops/session.h"
#include "render/playbook/vars.h"

enum task_status {
    STATUS_OK,
    STATUS_CHANGED,
    STATUS_SKIPPED,
    STATUS_FAILED,
    STATUS_UNREACHABLE,
};

/* What a task, or one item of its loop, came to on a host. Under `no_log`, nothing here tells. */
struct task_report {
    const struct task *task;
    const char *host, *delegate; /* The second may be NULL. */
    enum task_status status;
    const struct value *result;
    const char *item; /* Its label, or NULL for the whole task. */
    bool had_items;   /* Which have each been reported. */
    bool is_ignored;  /* It failed, and the host goes on. */
    bool is_for_show; /* Showing the result is what the task is for. */
    bool shows_diff;
};

enum run_news {
    NEWS_PLAY, /* The text is the name, as for the next two. */
    NEWS_TASK,
    NEWS_HANDLER,
    NEWS_NO_HOSTS,
    NEWS_NO_HOSTS_LEFT,
    NEWS_INCLUDED,
    NEWS_RETRY,
    NEWS_PAUSE,
    NEWS_IDLE, /* The run is about to wait. */
};

struct run_watcher {
    void *data;
    void (*hear)(void *data, enum run_news news, const char *text);
    void (*report)(void *data, const struct task_report *report);
    /* A line from the operator, or NULL if there is no terminal to ask at. */
    const char *(*ask)(void *data, const char *prompt, bool echoes);
    /* A session with this machine's master, not yet connected, or NULL if it has none. Called at
     * most once, when a host names no connection. */
    struct session *(*find_master)(void *data);
};

struct run_options {
    const struct value *tags, *skip_tags; /* Lists, or NULL. */
    const struct value *limit;            /* A map whose keys are the hosts to keep, or NULL. */
    const char *start_at;                 /* A glob for the first task's name, or NULL. */
    bool check;
    int verbosity;
};

struct host_tally {
    int64_t ok, changed, unreachable, failed, skipped, rescued, ignored;
};

struct playbook_run;

/* Lives in the project's arena, and closes its connections when that is freed. */
RETURNS_NONNULL struct playbook_run *playbook_run_new(struct project *project,
                                                      const struct run_options *options,
                                                      const struct run_watcher *watcher);
/* Returns the exit code, or -1 for an error that ends the whole run. */
int playbook_run_plays(struct playbook_run *run, struct play_list plays, struct error *err);
/* The hosts that any task has counted for, by name: objects that hold a host_tally. */
RETURNS_NONNULL struct value *playbook_run_tallies(struct playbook_run *run);

/* What can be told of a play without running it. */
int playbook_run_hosts(struct playbook_run *run, const struct play *play, struct host_list *hosts,
                       struct error *err);
RETURNS_NONNULL const char *playbook_play_name(struct playbook_run *run, const struct play *play);
/* "role : name", templated as far as can be. `host` may be NULL. */
RETURNS_NONNULL const char *playbook_task_name(struct playbook_run *run, struct arena *arena,
                                               const struct task *task,
                                               struct inventory_host *host);
/* A map whose keys are the task's tags. */
RETURNS_NONNULL struct value *playbook_task_tags(struct playbook_run *run, struct arena *arena,
                                                 const struct task *task);
bool playbook_task_is_wanted(struct playbook_run *run, const struct task *task);
