/* What differs when the program runs from the portable bundle. There the kernel starts the bundle's
 * own dynamic loader, so /proc/self/exe is that loader, and the program, its libraries and the C
 * library's data lie beside it. No variable says so, and so other programs inherit nothing. */
#pragma once

/* Call it first in main, while there is one thread, with the executable's file name. Outside a
 * bundle it costs no system call. */
void bundle_start(const char *name);

/* The folder that holds the program and its libraries. NULL outside a bundle. */
const char *bundle_folder(void);

/* In a bundle, if `argv` starts with "/proc/self/exe" or a program beside that: the command that
 * runs it by the loader. Otherwise NULL. The caller frees the array, which borrows its strings. */
const char **bundle_command_new(const char *const *argv);

/* In a bundle, the host's file of trusted certificates, which need not be where the bundle's
 * libcurl looks. Otherwise, or if there is none, NULL. */
const char *bundle_host_certificates(void);
