/* ping: shows that a host can run tasks. */
#include "agent/playbook/task.h"

struct ping_args {
    const char *data;
};

static const struct arg_spec ping_spec[] = {
    ARG(struct ping_args, data, ARG_TEXT, "The answer. 'crash' fails.", .fallback = "pong"),
    {0},
};

static struct value *ping(const struct task_context *task, const void *args, struct error *err) {
    const struct ping_args *a = args;
    if (strcmp(a->data, "crash") == 0) {
        error_set(err, "failing, as asked");
        return NULL;
    }
    struct value *result = value_map(task->ctx->arena);
    value_set_text(result, "ping", a->data);
    return result;
}

const struct task_module ping_tasks[] = {
    {"ping", ping, .args = ping_spec},
    {0},
};
