/* Changes to the machine that are decided first and made later: tools to run, files to store. Code
 * that fills a `struct work` only reads the machine, so one function serves a state's dry run, its
 * real run (see agent/ensure.h) and an execution function. Everything lives in the job's arena. */
#pragma once
#include "agent/system/program.h"
#include "agent/system/textfile.h"

typedef int work_action(struct function_context *ctx, const void *data, struct error *err);

struct work {
    struct function_context *ctx;
    struct work_step *steps; /* Private. */
    size_t len, cap;
};

RETURNS_NONNULL struct work *work_new(struct function_context *ctx);

/* Returns `program`, to which words may still be added. It must exit with 0. */
RETURNS_NONNULL struct program *work_run(struct work *work, struct program *program);
/* Stores the lines that `file` has by then. `attrs` count only if it is new. */
void work_store(struct work *work, const struct textfile *file, struct attrs attrs);
/* The same for a file that anybody may read, whose folder is made if need be. */
void work_publish(struct work *work, const struct textfile *file);
/* Removes a file or a link, if it is there. */
void work_remove(struct work *work, const char *path);
/* Anything else. `data` must last as long as the job. */
void work_call(struct work *work, work_action *action, const void *data);
/* A step that fails. It is for what an earlier state may yet put right, so that a dry run of a new
 * machine is pending where a real run would fail. Returns 0. */
int work_fail(struct work *work, const char *format, ...) PRINTF_LIKE(2, 3);
/* Whether the program is missing, in which case such a step is added. */
bool work_lacks(struct work *work, const char *program);

/* Reports `key: value` as changed, once the steps before it have succeeded. */
void work_note(struct work *work, const char *key, struct value *value);
void work_note_text(struct work *work, const char *key, const char *text);

/* Whether there is anything to do. Notes do not count. */
bool work_is_pending(const struct work *work);
/* Puts every note in the map `changes`, and does nothing. */
void work_preview(const struct work *work, struct value *changes);
/* Takes the steps in order, and stops at the first that fails. `changes` may be NULL. */
int work_do(const struct work *work, struct value *changes, struct error *err);
/* The same for an execution function: returns `result`, or NULL on failure. */
struct value *work_finish(const struct work *work, struct value *result, struct error *err);
