/* The modules that a playbook runs on a host, and the way to run one.
 *
 * A file in this folder ends with its rows, and has a line in modules.c. A module translates to the
 * functions and states that exist, and holds no second copy of one.
 *
 * The controller has done its half before a request comes here:
 *   copy, template  arrive as `copy`, with the bytes in `content` and the source's name in
 *                   `_original_basename`, for a `dest` that is a folder. If `dest` ends with a
 *                   slash, missing folders are made. `src` comes only with `remote_src`.
 *   script          has the script in `content`, and its arguments in `_raw_params`.
 *   unarchive       has the archive in `content`, and `src` only as its name, unless `remote_src`.
 *   fetch           arrives as `slurp`. */
#pragma once
#include "agent/function.h"
#include "base/buf.h"

struct task_context {
    struct function_context *ctx; /* Of this task alone. */
    bool check, diff;
};

struct task_module {
    const char *name;
    /* `args` is the struct that the specs describe. Returns Ansible's result map, in which
     * `changed` may be left out, and `failed` marks a failure that has more to tell than `msg`.
     * `diff` is {before, after, before_header, after_header} or {prepared}, or a list of them.
     * NULL fails the task, with the error as `msg`. */
    struct value *(*run)(const struct task_context *task, const void *args, struct error *err);
    const struct arg_spec *args; /* NULL if it takes none. All are keywords. */
    const char *collection;      /* As in "ansible.posix". NULL for "ansible.builtin". */
    bool free_form;              /* Words that are no key=value come as `_raw_params`. */
    bool cannot_check;           /* It is skipped under --check. */
};

/* By its short name or its full one. NULL if there is none. */
const struct task_module *task_module_find(struct str name);
/* For "did you mean". NULL past the last. */
const struct task_module *task_module_at(size_t index);

/* `request` is a map, of which only `module` is needed:
 *   module, args      a name, and a map of finished values
 *   check, diff       booleans
 *   environment       a map of variables, set for as long as the task runs
 *   become_user       whom to run as: directly for root, else through sudo
 *   become_password   for sudo
 *   timeout           seconds, after which the task is ended and fails
 *   async, poll       likewise; but with a `poll` of 0 the task is only started
 * Always returns a result, in `ctx->arena`, with a boolean `changed`. */
RETURNS_NONNULL struct value *task_run(struct function_context *ctx, const struct value *request);

/* A frame is a 4-byte big-endian length, then a value in MessagePack. */
#define TASK_FRAME_MAX_BYTES ((size_t)2 << 30)
void task_frame_add(struct buf *out, const struct value *value);
/* Moves the first frame of `input` to `*value`, and gives 1; or 0 if it is not yet whole. */
int task_frame_take(struct buf *input, struct arena *arena, struct value **value,
                    struct error *err);

/* Answers each frame on standard input with a frame of its result, until the input ends. Reads no
 * config. Every program that has task_run must call this when its first word is TASK_SERVER_WORD,
 * since that is how a task changes its user. Returns the exit status. */
#define TASK_SERVER_WORD "task-server"
int task_server_main(void);
