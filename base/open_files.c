#include "base/open_files.h"

#include <sys/resource.h>

size_t open_files_allow(size_t most) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max < most ? files.rlim_max : most;
    setrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}
