/* mangrove-api, which `mangrove api` and salt-api start. */
#include "api/pam.h"
#include "api/server.h"
#include "base/bundle.h"
#include "cli/commands.h"
#include "router/daemon.h"

#include <sodium.h>
#include <stdio.h>

int main(int argc, char **argv) {
    bundle_start("mangrove-api");
    if (sodium_init() < 0) {
        fputs("salt-api: error: libsodium cannot start\n", stderr);
        return EXIT_FAILED;
    }
    if (argc == 3 && strcmp(argv[1], PAM_WORKER_WORD) == 0)
        return pam_worker_main(argv[2]);
    daemon_provide_api(&role_api);
    return command_main(&command_api, command_api.salt_name, (struct words){argv, (size_t)argc});
}
