/* One executable, which picks its command by the name it was started under or by its first word. */
#include "agent/playbook/task.h"
#include "agent/sources/mirror.h"
#include "agent/worker.h"
#include "base/bundle.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "ops/history/copier.h"
#include "ops/home.h"
#include "ops/reactor.h"
#include "ops/runner_worker.h"
#include "router/content/pillar_worker.h"
#include "router/content/remote.h"
#include "router/ssh/deputy.h"
#include "router/ssh/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void print_help(FILE *stream) {
    fprintf(stream,
            "Usage: mangrove COMMAND [options] [arguments]\n\n%s\n\n"
            "Commands, with the names that they also answer to:\n",
            commands_summary);
    for (size_t i = 0; commands[i]; i++)
        fprintf(stream, "  %-11s %-16s %s\n", commands[i]->name, commands[i]->salt_name ?: "",
                commands[i]->summary);
    fputs("\nSee 'mangrove COMMAND --help'.\n", stream);
}

static int run_without_command(const char *word) {
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts("mangrove " MANGROVE_VERSION);
        return 0;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help(stdout);
        return 0;
    }
    CLEANUP(buf_free) struct buf harmless = {0};
    utf8_add_harmless(&harmless, str_of(word), "");
    if (*word)
        fprintf(stderr, "mangrove: error: there is no command '%s'\n", buf_text(&harmless));
    print_help(stderr);
    return EXIT_USAGE;
}

/* Or the next socket or store would get one of their numbers, and our output with it. Writing to
 * one still fails. */
static void fill_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

/* The API is the executable mangrove-api, beside this one. */
static int become_api(char **argv) {
    CLEANUP(freep) char *self = realpath("/proc/self/exe", NULL);
    CLEANUP(freep)
    char *path = xasprintf("%.*smangrove-api", self ? (int)(basename(self) - self) : 0, self ?: "");
    argv[0] = path;
    CLEANUP(freep) const char **bundled = bundle_command_new((const char **)argv);
    char **command = bundled ? (char **)bundled : argv;
    if (self)
        execv(command[0], command);
    fprintf(stderr, "mangrove: error: starting %s: %s\n", path, strerror(errno));
    return EXIT_FAILED;
}

int main(int argc, char **argv) {
    fill_closed_streams();
    bundle_start("mangrove");
    if (sodium_init() < 0) {
        fputs("mangrove: error: libsodium cannot start\n", stderr);
        return EXIT_FAILED;
    }
    at_master_provide(&home_calls);
    struct words words = {argv, (size_t)argc};
    const struct command *command = argc > 0 ? commands_find(basename(argv[0]), true) : NULL;
    if (command == &command_api)
        return become_api(argv);
    if (command)
        return command_main(command, command->salt_name, words);

    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "worker") == 0) /* Agents start this; people have no use for it. */
        return worker_main(remote_for_worker, &deputy_detour);
    if (strcmp(word, "pillar-worker") == 0) /* And masters this. */
        return pillar_worker_main();
    if (strcmp(word, TASK_SERVER_WORD) == 0)
        return task_server_main();
    if (strcmp(word, "ssh-deputy") == 0)
        return deputy_main();
    if (strcmp(word, "ssh-worker") == 0 && argc == 3)
        return guest_main(argv[2]);
    if (strcmp(word, "reactor") == 0)
        return reactor_main();
    if (strcmp(word, "history-copier") == 0)
        return copier_main();
    if (strcmp(word, "git-worker") == 0)
        return mirror_worker_main();
    if (strcmp(word, "complete") == 0 && argc == 3) /* And shells this. */
        return completion_main(argv[2]);
    if (strcmp(word, "runner-worker") == 0)
        return runner_worker_main();
    if (!(command = commands_find(word, false)))
        return run_without_command(word);
    if (command == &command_api)
        return become_api(argv + 1);
    CLEANUP(freep) char *program = xasprintf("mangrove %s", word);
    return command_main(command, program, words_after(words, 1));
}
