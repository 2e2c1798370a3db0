#include "agent/system/extract_reader.h"

#include "agent/command.h"
#include "agent/system/texts.h"
#include "base/utf8_locale.h"

#include <fnmatch.h>
#include <unistd.h>

#define BLOCK_BYTES 65536

/* Takes the value of `--name=VALUE` or `--name VALUE`. */
static const char *option_value(const struct value *words, size_t *index, const char *name) {
    struct str word = words->list.items[*index]->str;
    size_t len = strlen(name);
    if (str_is(word, name) && *index + 1 < words->list.len)
        return words->list.items[++*index]->str.data;
    return str_starts_with(word, str_of(name)) && word.data[len] == '=' ? word.data + len + 1
                                                                        : NULL;
}

/* The compression is recognised from the content, and files are always replaced. */
static bool changes_nothing(struct arena *arena, const char *word) {
    const char *letters = word + (*word == '-');
    struct str known = STR("--gzip --gunzip --bzip2 --xz --lzma --lzip --zstd --auto-compress "
                           "--extract --verbose --overwrite --same-owner --same-permissions "
                           "--preserve-permissions --wildcards");
    return (*letters && !letters[strspn(letters, "afjJopqvxzZ")]) ||
           texts_have(texts_words(arena, known), word);
}

int extract_parse_options(struct arena *arena, const char *text, struct extract_options *options,
                          struct error *err) {
    const struct value *words = command_split(arena, str_of(text), err);
    options->excludes = value_list(arena);
    for (size_t i = 0; words && i < words->list.len; i++) {
        const char *word = words->list.items[i]->str.data, *value;
        if ((value = option_value(words, &i, "--strip-components")) ||
            (value = option_value(words, &i, "--strip"))) {
            if (!str_to_int(str_of(value), &options->strip) || options->strip < 0)
                return error_set(err, "--strip-components needs a number, not '%s'", value);
        } else if ((value = option_value(words, &i, "--exclude"))) {
            value_append(options->excludes, value_text(arena, value));
        } else if (strcmp(word, "--no-same-owner") == 0) {
            options->ignore_owners = true;
        } else if (!changes_nothing(arena, word)) {
            return error_set(err,
                             "the option '%s' is not supported; --strip-components, --exclude and "
                             "--no-same-owner are",
                             word);
        }
    }
    return words ? 0 : -1;
}

int extract_reader_failure(const struct extract_reader *reader, struct error *err) {
    const char *text = reader->lib->error_string(reader->archive);
    return error_set(err, "%s", text ? text : "the archive is damaged");
}

int extract_reader_open(struct extract_reader *reader, int fd,
                        const struct extract_options *options, struct error *err) {
    const struct libarchive *lib = reader->lib = libarchive_load(err);
    if (!lib)
        return -1;
    /* libarchive converts names to the current locale's encoding, and ours is otherwise ASCII. */
    reader->previous = uselocale(utf8_locale());
    reader->options = options;
    if (lseek(fd, 0, SEEK_SET) < 0 || !(reader->archive = lib->read_new()))
        return error_errno(err, "opening the archive");
    lib->read_support_filter_all(reader->archive);
    lib->read_support_format_tar(reader->archive);
    lib->read_support_format_zip_seekable(reader->archive);
    lib->read_support_format_rar(reader->archive);
    lib->read_support_format_rar5(reader->archive);
    if (options->password)
        lib->read_add_passphrase(reader->archive, options->password);
    if (lib->read_open_fd(reader->archive, fd, BLOCK_BYTES) < ARCHIVE_WARN)
        return extract_reader_failure(reader, err);
    return 0;
}

void extract_reader_close(struct extract_reader *reader) {
    if (reader->archive)
        reader->lib->read_free(reader->archive);
    if (reader->previous)
        uselocale(reader->previous);
}

/* 1 with `*path` set, 0 if stripping leaves nothing, or -1. As for tar, "." counts as a part to
 * strip, and a leading slash is dropped. */
static int clean_path(struct arena *arena, const char *name, int64_t strip, const char **path,
                      struct error *err) {
    struct value *parts = value_list(arena);
    bool stripping = strip > 0;
    for (struct str rest = str_of(name), part; str_next_field(&rest, '/', &part);) {
        if (str_is(part, ".."))
            return error_set(err, "the member %s leads out of its folder", name);
        if (part.len && strip-- <= 0 && !str_is(part, "."))
            value_append(parts, value_str(arena, part));
    }
    *path = texts_join(arena, parts, "/");
    return parts->list.len || !stripping;
}

/* A pattern may match from any part of the name on, and takes all that lies below a match. */
static bool is_excluded(const struct value *patterns, const char *name) {
    for (size_t i = 0; patterns && i < patterns->list.len; i++)
        for (const char *part = name; part; part = strchr(part, '/'), part += part != NULL)
            if (fnmatch(patterns->list.items[i]->str.data, part, FNM_LEADING_DIR) == 0)
                return true;
    return false;
}

static int check_kind(struct extract_reader *reader, struct arena *arena, struct error *err) {
    struct extract_member *member = &reader->member;
    const char *target = reader->lib->entry_hardlink(reader->entry);
    reader->hard_link = NULL;
    if (target &&
        (clean_path(arena, target, reader->options->strip, &reader->hard_link, err) <= 0 ||
         !*reader->hard_link))
        return error_set(err, "the member %s links to %s, outside its folder", member->name,
                         target);
    if (target)
        member->status.st_mode = S_IFREG;
    mode_t mode = member->status.st_mode;
    if (!S_ISDIR(mode) && (!*member->path || !(S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode))))
        return error_set(err, "the member '%s' is not a file, folder, link or pipe", member->name);
    if (reader->lib->entry_is_encrypted(reader->entry) && !reader->options->password)
        return error_set(err, "the archive is encrypted, and no password is given");
    return 1;
}

int extract_reader_next(struct extract_reader *reader, struct arena *arena, struct error *err) {
    const struct libarchive *lib = reader->lib;
    for (;;) {
        int status = lib->read_next_header(reader->archive, &reader->entry);
        if (status == ARCHIVE_EOF)
            return 0;
        bool read = status == ARCHIVE_OK || status == ARCHIVE_WARN;
        const char *name = read ? lib->entry_pathname(reader->entry) : NULL;
        if (!name)
            return extract_reader_failure(reader, err);
        if (is_excluded(reader->options->excludes, name))
            continue;
        reader->is_tar =
            (lib->format(reader->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
        reader->member.name = arena_printf(arena, "%s", name);
        reader->member.status = *lib->entry_stat(reader->entry);
        status = clean_path(arena, name, reader->options->strip, &reader->member.path, err);
        if (status)
            return status < 0 ? -1 : check_kind(reader, arena, err);
    }
}

static int check_no_link_above(const struct value *links, const char *path, struct error *err) {
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (value_find_str(links, str_bytes(path, (size_t)(slash - path))))
            return error_set(err, "the member %s lies behind a symbolic link", path);
    return 0;
}

int extract_list(struct function_context *ctx, int fd, const struct extract_options *options,
                 struct extract_members *members, struct error *err) {
    CLEANUP(extract_reader_close) struct extract_reader reader = {0};
    struct arena *arena = ctx->arena;
    struct value *links = value_map(arena);
    *members = (struct extract_members){0};
    int status = extract_reader_open(&reader, fd, options, err);
    while (status >= 0 && (status = extract_reader_next(&reader, arena, err)) > 0) {
        if (members->len == EXTRACT_MAX_MEMBERS)
            return error_set(err, "the archive has over %d members", EXTRACT_MAX_MEMBERS);
        if (check_no_link_above(links, reader.member.path, err) < 0 ||
            (reader.hard_link && check_no_link_above(links, reader.hard_link, err) < 0))
            return -1;
        if (reader.hard_link && value_get(links, reader.hard_link))
            reader.member.status.st_mode = S_IFLNK;
        if (S_ISLNK(reader.member.status.st_mode))
            value_set_bool(links, reader.member.path, true);
        members->items =
            arena_grow(arena, members->items, members->len, &members->cap, sizeof reader.member);
        members->items[members->len++] = reader.member;
        members->is_tar = reader.is_tar;
    }
    return status;
}
