#include "agent/system/hosts.h"

#include "agent/system/program.h"
#include "agent/system/texts.h"

#include <arpa/inet.h>

struct entry {
    struct str ip, comment;
    struct value *names;
};

int hosts_load(struct function_context *ctx, struct textfile *file, struct error *err) {
    const char *path = value_get_text(ctx->conf->settings, "hosts.file", "/etc/hosts");
    return textfile_load(ctx->arena, path, file, err);
}

int hosts_store(const struct textfile *file, struct error *err) {
    return textfile_store(file, (struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, 0644}, err);
}

/* False unless the line is about `ip`, or about any address if that is NULL. */
static bool read_entry(const struct textfile *file, size_t index, const char *ip,
                       struct entry *entry) {
    const struct value *line = file->lines->list.items[index];
    struct str rest = line->type == VALUE_STR ? line->str : STR(""), data;
    if (!str_next_field(&rest, '#', &data) || !texts_next_word(&data, &entry->ip) ||
        (ip && !str_is(entry->ip, ip)))
        return false;
    entry->comment = str_trim(rest);
    entry->names = texts_words(file->lines->list.arena, data);
    return true;
}

/* An entry without names loses its line. `index` may be one past the last. */
static void write_entry(struct textfile *file, size_t index, const struct entry *entry) {
    struct arena *arena = file->lines->list.arena;
    if (index == file->lines->list.len)
        value_append(file->lines, value_null(arena));
    file->lines->list.items[index] =
        !entry->names->list.len
            ? value_null(arena)
            : value_printf(arena, "%.*s\t\t%s%s%.*s", STR_ARG(entry->ip),
                           texts_join(arena, entry->names, " "), entry->comment.len ? "\t\t# " : "",
                           STR_ARG(entry->comment));
}

struct value *hosts_table(const struct textfile *file) {
    struct arena *arena = file->lines->list.arena;
    struct value *table = value_map(arena);
    struct entry entry;
    for (size_t i = 0; i < file->lines->list.len; i++) {
        if (!read_entry(file, i, NULL, &entry))
            continue;
        struct value *host = value_find_str(table, entry.ip);
        if (!host) {
            value_put(table, value_str(arena, entry.ip), host = value_map(arena));
            value_set(host, "aliases", value_list(arena));
        }
        for (size_t j = 0; j < entry.names->list.len; j++)
            value_append(value_get(host, "aliases"), entry.names->list.items[j]);
        if (entry.comment.len)
            value_set_str(host, "comment", entry.comment);
    }
    return table;
}

struct value *hosts_names(const struct value *table, const char *ip) {
    struct value *names = value_get(value_get(table, ip), "aliases");
    return names ? names : value_list(table->map.arena);
}

static int check_pair(const char *ip, const char *name, struct error *err) {
    CLEANUP(freep) char *without_zone = str_dup(str_bytes(ip, strcspn(ip, "%")));
    struct in6_addr parsed;
    if (inet_pton(AF_INET, ip, &parsed) != 1 && inet_pton(AF_INET6, without_zone, &parsed) != 1)
        return error_set(err, "'%s' is not an IP address", ip);
    if (program_check_name(ip, "an IP address", "#", err) < 0)
        return -1;
    return program_check_name(name, "a host name", "#", err);
}

/* Reads the address's first line and returns its index, or else starts a new one. */
static size_t find_entry(const struct textfile *file, const char *ip, struct entry *entry) {
    for (size_t i = 0; i < file->lines->list.len; i++)
        if (read_entry(file, i, ip, entry))
            return i;
    *entry = (struct entry){str_of(ip), .names = value_list(file->lines->list.arena)};
    return file->lines->list.len;
}

int hosts_add(struct textfile *file, const char *ip, const char *name, struct error *err) {
    if (check_pair(ip, name, err) < 0)
        return -1;
    struct entry entry;
    size_t index = find_entry(file, ip, &entry);
    value_append(entry.names, value_text(file->lines->list.arena, name));
    write_entry(file, index, &entry);
    return 0;
}

int hosts_set_comment(struct textfile *file, const char *ip, const char *comment,
                      struct error *err) {
    if (strpbrk(comment, "\r\n"))
        return error_set(err, "a comment in the hosts file must be one line");
    struct entry entry;
    bool first = true;
    for (size_t i = 0; i < file->lines->list.len; i++)
        if (read_entry(file, i, ip, &entry) && (first || entry.comment.len)) {
            entry.comment = str_trim(str_of(comment));
            write_entry(file, i, &entry);
            first = false;
        }
    return 0;
}

int hosts_set(struct textfile *file, const char *ip, const struct value *names, struct error *err) {
    for (size_t i = 0; i < names->list.len; i++)
        if (check_pair(ip, names->list.items[i]->str.data, err) < 0)
            return -1;
    struct entry entry;
    size_t index = find_entry(file, ip, &entry);
    entry.names = value_copy(file->lines->list.arena, names);
    write_entry(file, index, &entry);
    while (++index < file->lines->list.len)
        if (read_entry(file, index, ip, &entry))
            file->lines->list.items[index] = value_null(file->lines->list.arena);
    return 0;
}

void hosts_remove(struct textfile *file, const char *ip, const char *name) {
    struct arena *arena = file->lines->list.arena;
    struct entry entry;
    for (size_t i = 0; i < file->lines->list.len; i++)
        if (read_entry(file, i, ip, &entry) && texts_have(entry.names, name)) {
            entry.names = texts_without(arena, entry.names, texts_words(arena, str_of(name)));
            write_entry(file, i, &entry);
        }
}
