#include "base/bundle.h"

#include "base/alloc.h"
#include "base/utf8_locale.h"

#include <iconv.h>
#include <libgen.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#define SELF "/proc/self/exe"

static char *folder, *program; /* NULL outside a bundle. */

/* The C library never frees its copy of LOCPATH, which is no leak of ours. */
static void load_locale(void) {
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable();
    utf8_locale();
    __lsan_enable();
#else
    utf8_locale();
#endif
}

/* The first converter that is opened settles where all are looked for. */
static void load_converters(void) {
    iconv_t converter = iconv_open("UTF-8", "ASCII");
    if ((intptr_t)converter != -1)
        iconv_close(converter);
}

/* The C library can be told where its data is only through the environment. */
static void load_with(const char *variable, const char *subfolder, void (*load)(void)) {
    const char *given = getenv(variable);
    CLEANUP(freep) char *before = given ? xstrdup(given) : NULL;
    CLEANUP(freep) char *path = xasprintf("%s/%s", folder, subfolder);
    setenv(variable, path, 1);
    load();
    if (before)
        setenv(variable, before, 1);
    else
        unsetenv(variable);
}

void bundle_start(const char *name) {
    char loader[PATH_MAX];
    /* AT_BASE is where the kernel put the loader, if it was not itself the program to start. */
    if (getauxval(AT_BASE) != 0 || !realpath(SELF, loader))
        return;
    folder = xstrdup(dirname(loader));
    program = xasprintf("%s/%s", folder, name);
    load_with("GCONV_PATH", "gconv", load_converters); /* First, since a locale opens one too. */
    load_with("LOCPATH", "locale", load_locale);
}

const char *bundle_folder(void) {
    return folder;
}

const char **bundle_command_new(const char *const *argv) {
    const char *path = folder && strcmp(argv[0], SELF) == 0 ? program : argv[0];
    if (!folder || strncmp(path, folder, strlen(folder)) != 0 || path[strlen(folder)] != '/')
        return NULL;
    const char *start[] = {SELF, "--library-path", folder, path};
    size_t count = 1;
    while (argv[count])
        count++;
    const char **command = xcalloc(COUNT_OF(start) + count, sizeof *command);
    memcpy(command, start, sizeof start);
    memcpy(command + COUNT_OF(start), argv + 1, count * sizeof *argv);
    return command;
}

const char *bundle_host_certificates(void) {
    static const char *const files[] = {
        "/etc/ssl/certs/ca-certificates.crt", /* Debian, Alpine and Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat */
        "/etc/ssl/ca-bundle.pem",             /* SUSE */
    };
    for (size_t i = 0; folder && i < COUNT_OF(files); i++)
        if (access(files[i], R_OK) == 0)
            return files[i];
    return NULL;
}
