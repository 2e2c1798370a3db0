/* ssh_known_hosts: the keys by which hosts are known. */
#include "agent/ensure.h"
#include "agent/system/known_hosts.h"

static const struct arg_spec host_spec[] = {
    ARG_AS("name", struct known_host, hostname, ARG_TEXT, "The host."),
    KNOWN_HOST_USER,
    {.type = ARG_GROUP, .group = known_host_spec},
    {0},
};

static int present_inspect(struct state *state, const void *args, struct error *err) {
    if (known_hosts_set(ensure_begin(state), args, err) < 0)
        return -1;
    return ensure_verdict(state, "The key known for %s", state->name);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    if (known_hosts_remove(ensure_begin(state), args, err) < 0)
        return -1;
    return ensure_verdict(state, "The list of known hosts");
}

const struct state_def ssh_known_hosts_states[] = {
    {"ssh_known_hosts.present", present_inspect, ensure_apply, host_spec,
     .doc = "Keep a host's key known."},
    {"ssh_known_hosts.absent", absent_inspect, ensure_apply, host_spec,
     .doc = "Keep a host unknown."},
    {0},
};
