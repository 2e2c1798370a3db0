#include "router/readiness.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int connect_to(struct str name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (name.len > sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, name.data, name.len);
    if (name.data[0] == '@') /* An abstract socket. */
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + name.len);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

int readiness_open(void) {
    const char *name = getenv("NOTIFY_SOCKET");
    int fd = -1;
    if (name && *name && (fd = connect_to(str_of(name))) < 0)
        log_warning("cannot reach the service manager at %s: %s", name, strerror(errno));
    unsetenv("NOTIFY_SOCKET");
    return fd;
}

void readiness_announce(int fd) {
    struct error err;
    if (fd >= 0 && file_write_all(fd, STR("READY=1"), &err) < 0)
        log_warning("telling the service manager that we are ready: %s", err.text);
}
