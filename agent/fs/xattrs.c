#include "agent/fs/xattrs.h"

#include <endian.h>
#include <errno.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_ACL "system.posix_acl_access"

/* Setting an ACL sets the mode too, which for a moment could be wider than the one to come. */
static void narrow_acl(char *acl, size_t len, mode_t mode) {
    struct posix_acl_xattr_entry entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof entry <= len;
         at += sizeof entry) {
        memcpy(&entry, acl + at, sizeof entry);
        if (le16toh(entry.e_tag) == ACL_MASK)
            entry.e_perm = htole16(mode >> 3 & 7);
        else if (le16toh(entry.e_tag) == ACL_OTHER)
            entry.e_perm = htole16(mode & 7);
        memcpy(acl + at, &entry, sizeof entry);
    }
}

static int copy_one(const char *path, int fd, const char *name, mode_t mode) {
    /* These two sign the old content. */
    if (strcmp(name, "security.ima") == 0 || strcmp(name, "security.evm") == 0)
        return 0;
    CLEANUP(freep) char *value = xmalloc(XATTR_SIZE_MAX);
    ssize_t len = lgetxattr(path, name, value, XATTR_SIZE_MAX);
    if (len < 0)
        return errno == ENODATA ? 0 : -1;
    if (strcmp(name, ACCESS_ACL) == 0)
        narrow_acl(value, (size_t)len, mode);
    if (fsetxattr(fd, name, value, (size_t)len, 0) == 0)
        return 0;
    /* A label may be fixed by the mount, and some name spaces are for root alone. */
    return errno == ENOTSUP || (errno == EPERM && geteuid() != 0) ? 0 : -1;
}

int xattrs_carry_over(const char *path, int fd, mode_t mode, struct error *err) {
    CLEANUP(freep) char *names = xmalloc(XATTR_LIST_MAX);
    ssize_t len = llistxattr(path, names, XATTR_LIST_MAX);
    if (len < 0)
        return errno == ENOTSUP ? 0 : error_errno(err, "listing the attributes of %s", path);
    /* What the new file inherited from its folder, the old one may have had taken away. */
    if (fremovexattr(fd, ACCESS_ACL) < 0 && errno != ENODATA && errno != ENOTSUP)
        return error_errno(err, "keeping the ACL of %s", path);
    for (const char *name = names; name < names + len; name += strlen(name) + 1)
        if (copy_one(path, fd, name, mode) < 0)
            return error_errno(err, "keeping the attribute %s of %s", name, path);
    return 0;
}
