/* host: one line of the hosts file, known by its first name. No other line is touched. */
#include "agent/puppet/resource.h"

#include "agent/system/hosts.h"
#include "agent/system/texts.h"

#include <arpa/inet.h>

struct host_line {
    const char *ip, *name, *aliases, *comment;
};

static struct host_line read_line(struct arena *arena, struct str rest) {
    struct str data = STR(""), ip = data, name = data;
    str_next_field(&rest, '#', &data);
    if (!texts_next_word(&data, &ip) || !texts_next_word(&data, &name))
        name = STR("");
    return (struct host_line){arena_str(arena, ip).data, arena_str(arena, name).data,
                              texts_join(arena, texts_words(arena, data), " "),
                              arena_str(arena, str_trim(rest)).data};
}

static const char *text_of(struct arena *arena, struct host_line line) {
    return arena_printf(arena, "%s\t%s%s%s%s%s", line.ip, line.name, *line.aliases ? "\t" : "",
                        line.aliases, *line.comment ? "\t# " : "", line.comment);
}

/* What the resource leaves out stays as it is. */
static struct host_line updated(const struct puppet_turn *turn, struct host_line line) {
    line.ip = puppet_text(turn, "ip", line.ip);
    line.name = puppet_name_of(turn->step, "name");
    line.comment = puppet_text(turn, "comment", line.comment);
    if (puppet_given(turn, "host_aliases"))
        line.aliases = texts_join(turn->arena, puppet_items(turn, "host_aliases"), " ");
    return read_line(turn->arena, str_of(text_of(turn->arena, line)));
}

/* Of several lines, such as one for each version of IP, the one with the address, else the first.
 */
static size_t find_line(const struct puppet_turn *turn, const struct textfile *file) {
    size_t count = file->lines->list.len, found = count;
    for (size_t i = 0; i < count; i++) {
        struct str text = textfile_line(file, i), name = str_of(puppet_name_of(turn->step, "name"));
        if (str_find(text, name) < 0)
            continue;
        struct host_line line = read_line(turn->arena, text);
        if (str_is(name, line.name) && (found == count || puppet_says(turn, "ip", line.ip)))
            found = i;
    }
    return found;
}

static int store(struct function_context *ctx UNUSED, const void *file, struct error *err) {
    return hosts_store(file, err);
}

static int apply_host(struct puppet_turn *turn) {
    struct work *work = work_new(turn->state->ctx);
    struct textfile file;
    if (hosts_load(turn->state->ctx, &file, turn->err) < 0)
        return -1;
    size_t index = find_line(turn, &file);
    bool exists = index < file.lines->list.len, goes = puppet_says(turn, "ensure", "absent");
    if (!exists && !goes && !puppet_given(turn, "ip"))
        return error_set(turn->err, "a new host needs an ip");
    struct host_line old = read_line(turn->arena, exists ? textfile_line(&file, index) : STR(""));
    const char *text = goes ? NULL : text_of(turn->arena, updated(turn, old));
    if (text ? strcmp(text, text_of(turn->arena, old)) != 0 : exists) {
        textfile_set(&file, index, text);
        work_call(work, store, &file);
    }
    return puppet_do(turn, work, "The host");
}

static int check_host(struct puppet_turn *turn) {
    const char *ip = puppet_text(turn, "ip", "::"),
               *aliases = texts_join(turn->arena, puppet_items(turn, "host_aliases"), " ");
    struct in6_addr address;
    if (inet_pton(strchr(ip, ':') ? AF_INET6 : AF_INET, ip, &address) != 1)
        return error_set(turn->err, "'%s' is not an IP address", ip);
    if (strpbrk(puppet_name_of(turn->step, "name"), " \t\r\n#") || strpbrk(aliases, "\r\n#") ||
        strpbrk(puppet_text(turn, "comment", ""), "\r\n"))
        return error_set(turn->err, "its names and its comment must fit a line of the hosts file");
    return puppet_check_presence(turn);
}

const struct puppet_type puppet_host = {
    {"host", "name", "ensure ip host_aliases comment"}, apply_host, check_host};
