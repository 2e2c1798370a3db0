/* The worker on an SSH host: `mangrove ssh-worker FOLDER`, which a master uploads to that folder
 * and gives orders on standard input. See wire.h. */
#pragma once

/* Returns the exit status. */
int guest_main(const char *kit_folder);
