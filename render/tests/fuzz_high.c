/* Any YAML must compile to a plan or to a list of problems. */
#include "conf/yaml.h"
#include "render/high.h"
#include "render/plan.h"
#include "render/roots.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct value *sls = yaml_load(arena, str_bytes(data, size), NULL, NULL, &err);
    if (!sls)
        return 0;
    struct render_host host = {.files = roots_new(arena, NULL, NULL, &err)};
    struct value *problems = value_list(arena);
    struct value *high = high_from_data(arena, renderer_new(arena, &host), "base", sls, problems);
    high_verify(high, problems);
    if (!problems->list.len)
        high_resolve(arena, high, problems);
    if (problems->list.len)
        return 0;
    struct plan plan = {.arena = arena};
    plan_add_low(&plan, high_to_low(arena, high));
    plan_order(&plan, NULL, &err);
    return 0;
}
