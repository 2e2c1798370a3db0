#include "agent/job_data.h"

struct job_data {
    const void *key;
    void *bytes;
    struct job_data *next;
};

void *job_data(struct function_context *ctx, const void *key, size_t size) {
    for (struct job_data *data = ctx->job_data; data; data = data->next)
        if (data->key == key)
            return data->bytes;
    struct job_data *data = arena_alloc(ctx->arena, sizeof *data);
    *data = (struct job_data){key, arena_alloc(ctx->arena, size), ctx->job_data};
    ctx->job_data = data;
    return data->bytes;
}
