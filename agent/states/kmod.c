/* kmod: kernel modules. */
#include "agent/system/kmod.h"

#include "agent/ensure.h"

#define MODULES                                                                                    \
    ARG(struct kmod_request, name, ARG_TEXT, "The module."),                                       \
        ARG(struct kmod_request, mods, ARG_TEXTS, "Several, in place of the name.")

static const struct arg_spec present_spec[] = {MODULES, KMOD_PERSIST, {0}};
static const struct arg_spec absent_spec[] = {MODULES, KMOD_PERSIST, KMOD_COMMENT, {0}};

static int inspect(struct state *state, const void *args, bool load, struct error *err) {
    if (kmod_ensure(ensure_begin(state), args, load, err) < 0)
        return -1;
    return ensure_verdict(state, "The set of kernel modules");
}

static int present_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, true, err);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, false, err);
}

const struct state_def kmod_states[] = {
    {"kmod.present", present_inspect, ensure_apply, present_spec,
     .doc = "Keep kernel modules loaded."},
    {"kmod.absent", absent_inspect, ensure_apply, absent_spec,
     .doc = "Keep kernel modules unloaded."},
    {0},
};
