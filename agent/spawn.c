#include "agent/spawn.h"

#include "base/alloc.h"
#include "base/bundle.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

static int plan_descriptors(posix_spawn_file_actions_t *actions, const int *fds, int count) {
    int spare = SPAWN_FIRST_FD + count; /* Going by way of these, no copy overwrites a source. */
    for (int i = 0; i < count; i++)
        spare = fds[i] < spare ? spare : fds[i] + 1;
    int code = 0;
    for (int i = 0; i < count && !code; i++)
        code = posix_spawn_file_actions_adddup2(actions, fds[i], spare + i);
    for (int i = 0; i < count && !code; i++)
        code = posix_spawn_file_actions_adddup2(actions, spare + i, SPAWN_FIRST_FD + i);
    for (int i = 0; i < SPAWN_FIRST_FD && !code; i++)
        code = posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
    return code ? code : posix_spawn_file_actions_addclosefrom_np(actions, SPAWN_FIRST_FD + count);
}

void spawn_attributes_init(posix_spawnattr_t *attributes, short flags) {
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setflags(attributes,
                             (short)(flags | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK));
}

pid_t spawn_self(const char *word, const int *fds, int count, struct error *err) {
    posix_spawnattr_t attributes;
    spawn_attributes_init(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid = -1;
    int code = plan_descriptors(&actions, fds, count);
    /* This link leads to our own version, even after an upgrade has replaced the file. */
    const char *self = "/proc/self/exe", *plain[] = {"mangrove", word, NULL};
    CLEANUP(freep) const char **bundled = bundle_command_new((const char *[]){self, word, NULL});
    if (!code)
        code = posix_spawn(&pid, self, &actions, &attributes, (char **)(bundled ?: plain), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code ? error_set_code(err, code, "starting a worker: %s", strerror(code)) : pid;
}
