#include "agent/system/work.h"

#include "base/file.h"

#include <errno.h>
#include <unistd.h>

/* An action, or else a note. */
struct work_step {
    work_action *action;
    const void *data;
    const char *key;
    struct value *value;
};

struct stored_file {
    struct textfile file;
    struct attrs attrs;
};

struct work *work_new(struct function_context *ctx) {
    struct work *work = arena_alloc(ctx->arena, sizeof *work);
    work->ctx = ctx;
    return work;
}

static void add(struct work *work, struct work_step step) {
    work->steps = arena_grow(work->ctx->arena, work->steps, work->len, &work->cap, sizeof step);
    work->steps[work->len++] = step;
}

void work_call(struct work *work, work_action *action, const void *data) {
    add(work, (struct work_step){.action = action, .data = data});
}

static int run(UNUSED struct function_context *ctx, const void *program, struct error *err) {
    return program_run((struct program *)program, err);
}

struct program *work_run(struct work *work, struct program *program) {
    work_call(work, run, program);
    return program;
}

static int store(UNUSED struct function_context *ctx, const void *data, struct error *err) {
    const struct stored_file *stored = data;
    return textfile_store(&stored->file, stored->attrs, err);
}

void work_store(struct work *work, const struct textfile *file, struct attrs attrs) {
    struct stored_file *stored = arena_alloc(work->ctx->arena, sizeof *stored);
    *stored = (struct stored_file){*file, attrs};
    work_call(work, store, stored);
}

static int make_parents(UNUSED struct function_context *ctx, const void *path, struct error *err) {
    return file_make_parents(path, 0755, err);
}

void work_publish(struct work *work, const struct textfile *file) {
    work_call(work, make_parents, file->path);
    work_store(work, file, TEXTFILE_PUBLIC);
}

static int fail(UNUSED struct function_context *ctx, const void *reason, struct error *err) {
    return error_set(err, "%s", (const char *)reason);
}

int work_fail(struct work *work, const char *format, ...) {
    va_list args;
    va_start(args, format);
    work_call(work, fail, arena_vprintf(work->ctx->arena, format, args));
    va_end(args);
    return 0;
}

bool work_lacks(struct work *work, const char *program) {
    if (program_exists(program))
        return false;
    work_fail(work, "the program %s is not installed", program);
    return true;
}

static int remove_path(UNUSED struct function_context *ctx, const void *data, struct error *err) {
    const char *path = data;
    return unlink(path) < 0 && errno != ENOENT ? error_errno(err, "removing %s", path) : 0;
}

void work_remove(struct work *work, const char *path) {
    work_call(work, remove_path, path);
}

void work_note(struct work *work, const char *key, struct value *value) {
    add(work, (struct work_step){.key = key, .value = value});
}

void work_note_text(struct work *work, const char *key, const char *text) {
    work_note(work, key, value_text(work->ctx->arena, text));
}

bool work_is_pending(const struct work *work) {
    for (size_t i = 0; i < work->len; i++)
        if (work->steps[i].action)
            return true;
    return false;
}

void work_preview(const struct work *work, struct value *changes) {
    for (size_t i = 0; i < work->len; i++)
        if (!work->steps[i].action)
            value_set(changes, work->steps[i].key, work->steps[i].value);
}

int work_do(const struct work *work, struct value *changes, struct error *err) {
    for (size_t i = 0; i < work->len; i++) {
        const struct work_step *step = &work->steps[i];
        if (step->action && step->action(work->ctx, step->data, err) < 0)
            return -1;
        if (!step->action && changes)
            value_set(changes, step->key, step->value);
    }
    return 0;
}

struct value *work_finish(const struct work *work, struct value *result, struct error *err) {
    return work_do(work, NULL, err) < 0 ? NULL : result;
}
