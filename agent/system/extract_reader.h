/* Steps through an archive's members, with their paths checked. Private to extract.h. */
#pragma once
#include "agent/system/extract.h"
#include "agent/system/libarchive.h"

#include <locale.h>

struct extract_reader {
    const struct libarchive *lib;
    const struct extract_options *options;
    struct archive *archive;
    locale_t previous;

    /* The current member, whose texts are in the arena given to extract_reader_next. */
    struct archive_entry *entry;
    struct extract_member member;
    const char *hard_link; /* The clean path of the member that it is another name for. */
    bool is_tar;
};

/* `reader` must be zeroed, and closed whether or not this fails. Closing suits CLEANUP. */
int extract_reader_open(struct extract_reader *reader, int fd,
                        const struct extract_options *options, struct error *err);
void extract_reader_close(struct extract_reader *reader);
/* 1 for a member, 0 at the end, or -1. */
int extract_reader_next(struct extract_reader *reader, struct arena *arena, struct error *err);
/* Makes an error of libarchive's last complaint. */
int extract_reader_failure(const struct extract_reader *reader, struct error *err);
