#include "agent/grains.h"
#include "bench/swarm/swarm.h"

#include <getopt.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/resource.h>

static const char usage[] =
    "Usage: mangrove-swarm --master HOST[:PORT] --agents N [--relays N] [--prefix TEXT]\n\n"
    "Join a master with many agents from one process, to see how it copes. Each has a new key,\n"
    "so use a master with auto_accept that you can throw away.\n\n"
    "  --master HOST[:PORT]  The master or relay to join.\n"
    "  --agents N            How many. Each has a real link, which takes two descriptors.\n"
    "  --relays N            Simulate the agents in memory instead, behind this many relays.\n"
    "  --prefix TEXT         The start of every name. The default is 'swarm'.\n";

struct wishes {
    const char *master, *prefix;
    int64_t agents, relays;
};

static bool parse(int argc, char **argv, struct wishes *wishes) {
    static const struct option options[] = {
        {"master", required_argument, NULL, 'm'}, {"agents", required_argument, NULL, 'a'},
        {"relays", required_argument, NULL, 'r'}, {"prefix", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},         {0}};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'm' || option == 'p')
            *(option == 'm' ? &wishes->master : &wishes->prefix) = optarg;
        else if ((option != 'a' && option != 'r') ||
                 !str_to_int(str_of(optarg), option == 'a' ? &wishes->agents : &wishes->relays))
            return false;
    }
    return optind == argc && wishes->master && wishes->agents > 0 &&
           wishes->agents <= ROSTER_MAX_NODES && wishes->relays >= 0;
}

static int start(struct swarm *swarm, const struct wishes *wishes, struct error *err) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    /* A link takes two descriptors, and one more for a moment while it enrols. */
    if (3 * (rlim_t)(wishes->relays ? wishes->relays : wishes->agents) + 64 > files.rlim_max)
        return error_set(err, "that needs more descriptors than ulimit -n allows; run several "
                              "swarms, each with its own prefix");

    struct arena *arena = arena_new();
    struct value *settings = value_map(arena);
    value_set_text(settings, "id", wishes->prefix);
    value_set_text(settings, "master", wishes->master);
    if (!(swarm->conf = conf_from_settings(CONF_MINION, "/nonexistent", settings, err)) ||
        !(swarm->grains = grains_collect(arena, swarm->conf, err)))
        return -1;
    return wishes->relays
               ? simulated_start(swarm, (size_t)wishes->relays, (size_t)wishes->agents, err)
               : linked_start(swarm, (size_t)wishes->agents, err);
}

int main(int argc, char **argv) {
    struct wishes wishes = {.prefix = "swarm"};
    if (!parse(argc, argv, &wishes) || sodium_init() < 0) {
        fputs(usage, stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    static struct swarm swarm; /* It runs until it is killed. */
    swarm =
        (struct swarm){.base = event_base_new(), .prefix = wishes.prefix, .scratch = arena_new()};
    struct error err;
    if (start(&swarm, &wishes, &err) < 0) {
        log_error("%s", err.text);
        return 1;
    }
    return event_base_dispatch(swarm.base);
}
