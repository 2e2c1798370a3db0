/* Lists and extracts tar, zip and rar archives. libarchive only reads them; the writing is ours.
 *
 * Nothing lands outside the destination. A member that climbs with "..", lies behind a link or is a
 * device makes the listing fail. Extraction walks down from the destination one descriptor at a
 * time and follows no link, whoever made it and whenever. */
#pragma once
#include "agent/fs/attrs.h"

#define EXTRACT_MAX_MEMBERS 2000000

struct extract_options {
    int64_t strip;          /* Leading parts of each path to drop. */
    struct value *excludes; /* A list of patterns as tar has them, or NULL. */
    const char *password;
    bool ignore_owners, ignore_modes;
    struct attrs owner; /* Outweighs the archive's. */
};

/* Fills `options` from tar's or unzip's own, and refuses those that it lacks. */
int extract_parse_options(struct arena *arena, const char *text, struct extract_options *options,
                          struct error *err);

struct extract_member {
    const char *name; /* As the archive has it. */
    const char *path; /* From the destination, and clean. Empty for the destination itself. */
    struct stat status;
};

struct extract_members {
    struct extract_member *items;
    size_t len, cap;
    bool is_tar;
};

/* Both read `fd` from its start. */
int extract_list(struct function_context *ctx, int fd, const struct extract_options *options,
                 struct extract_members *members, struct error *err);
/* `folder` must exist. Each file appears whole or not at all. */
int extract_all(struct function_context *ctx, int fd, const struct extract_options *options,
                const char *folder, struct error *err);
/* Changes the owner of `path` below `folder`, following no link on the way. */
int extract_set_owner(const char *folder, const char *path, struct attrs owner, struct error *err);
