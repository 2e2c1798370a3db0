/* sysctl: the kernel's parameters. */
#include "agent/system/sysctl.h"

#include "agent/ensure.h"

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct sysctl_args *args = raw;
    struct work *work = ensure_begin(state);
    if (sysctl_persist(work, args, err) < 0)
        return -1;
    work_note(work, args->name, args->value);
    return ensure_verdict(state, "The kernel parameter %s", args->name);
}

const struct state_def sysctl_states[] = {
    {"sysctl.present", present_inspect, ensure_apply, sysctl_spec,
     .doc = "Keep a kernel parameter at a value, now and after a boot."},
    {0},
};
