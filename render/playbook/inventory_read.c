/* Fills an inventory from its sources. */
#include "render/playbook/inventory.h"

#include "base/buf.h"
#include "base/merge.h"
#include "base/utf8.h"
#include "conf/yaml.h"
#include "render/playbook/words.h"

#include <ctype.h>
#include <inttypes.h>

#define IGNORED_ENDINGS ".orig .bak .swp .ini .cfg .retry .pyc .pyo .md .txt .rst .rpm"

enum {
    MAX_NAME_BYTES = 1024,
    MAX_FOLDER_DEPTH = 32,
};

/* One pattern, on its way to becoming hosts. */
struct addition {
    struct inventory *inventory;
    struct inventory_group *group;
    const char *source;
    const struct value *vars;
    int64_t port, left;
    struct buf name;
};

struct range {
    int64_t first, last, step;
    int width; /* Of a number; -1 for letters. */
};

static int read_range(struct str text, struct range *range, struct error *err) {
    struct str rest = text, first = STR(""), last = STR("");
    *range = (struct range){.step = 1};
    str_next_field(&rest, ':', &first);
    str_next_field(&rest, ':', &last);
    bool valid = !rest.len || (str_to_int(rest, &range->step) && range->step > 0);
    if (first.len == 1 && last.len == 1 && isalpha((unsigned char)first.data[0])) {
        *range = (struct range){first.data[0], last.data[0], range->step, -1};
        valid &= isalpha((unsigned char)last.data[0]) != 0;
    } else {
        valid &= (!first.len || str_to_int(first, &range->first)) && str_to_int(last, &range->last);
        range->width = first.len > 1 && first.data[0] == '0' ? (int)first.len : 0;
    }
    if (!valid || range->first < 0 || range->first > range->last)
        return error_set(err, "[%.*s] is no range such as [01:20], [a:f] or [0:8:2]",
                         STR_ARG(text));
    return 0;
}

static int add_host(struct addition *a, struct error *err) {
    if (a->left-- <= 0)
        return error_set(err, "an inventory may hold at most %d hosts", INVENTORY_MAX_HOSTS);
    struct inventory_host *host = inventory_host(a->inventory, buf_str(&a->name));
    host->source = host->source ?: a->source;
    inventory_join(a->inventory, a->group, host);
    if (a->port)
        value_set_int(host->vars, "ansible_port", a->port);
    if (a->vars)
        merge_shallow(host->vars, a->vars);
    return 0;
}

static int expand(struct addition *a, struct str rest, struct error *err) {
    ptrdiff_t open = str_find(rest, STR("[")), close = str_find(rest, STR("]"));
    if (open < 0 || close < open) {
        buf_add(&a->name, rest);
        return add_host(a, err);
    }
    struct range range;
    if (read_range(str_slice(rest, (size_t)open + 1, (size_t)close), &range, err) < 0)
        return -1;
    if ((range.last - range.first) / range.step >= a->left)
        return error_set(err, "an inventory may hold at most %d hosts", INVENTORY_MAX_HOSTS);
    buf_add(&a->name, str_slice(rest, 0, (size_t)open));
    size_t stem = a->name.len;
    for (int64_t n = range.first;; n += range.step) {
        a->name.len = stem;
        if (range.width < 0)
            buf_add_char(&a->name, (char)n);
        else
            buf_printf(&a->name, "%0*" PRId64, range.width, n);
        if (expand(a, str_slice(rest, (size_t)close + 1, rest.len), err) < 0)
            return -1;
        if (range.last - n < range.step)
            return 0;
    }
}

/* Takes ":22" off, unless the colons are those of a bare IPv6 address. */
static int64_t take_port(struct str *pattern) {
    const char *colon = memrchr(pattern->data, ':', pattern->len);
    size_t at = colon ? (size_t)(colon - pattern->data) : 0, colons = 0, bare = 0;
    int64_t port;
    if (!at || !str_to_int(str_slice(*pattern, at + 1, pattern->len), &port))
        return 0;
    for (size_t i = 0, inside = 0; i < at; i++) {
        inside = pattern->data[i] == '[' || (inside && pattern->data[i] != ']');
        colons += pattern->data[i] == ':';
        bare += pattern->data[i] == ':' && !inside;
    }
    if (bare)
        return 0;
    bool is_address =
        colons > 1 && pattern->data[0] == '[' && str_find(*pattern, STR("]")) == (ptrdiff_t)at - 1;
    *pattern = str_slice(*pattern, is_address, at - is_address);
    return port;
}

int inventory_add_hosts(struct inventory *inventory, struct inventory_group *group,
                        const char *source, struct str pattern, const struct value *vars,
                        struct error *err) {
    if (!pattern.len || pattern.len > MAX_NAME_BYTES || memchr(pattern.data, 0, pattern.len) ||
        (str_ends_with(pattern, STR(":")) && !str_ends_with(pattern, STR("::"))) ||
        str_is(pattern, "---"))
        return error_set(err, "'%.*s' is no host's name", STR_ARG(pattern));
    int64_t port = take_port(&pattern);
    struct addition a = {
        inventory, group, source,
        vars,      port,  .left = INVENTORY_MAX_HOSTS - (int64_t)inventory->hosts->map.len};
    int result = expand(&a, pattern, err);
    buf_free(&a.name);
    return result;
}

struct inventory_host *inventory_add_host(struct inventory *inventory, struct str name,
                                          struct value *vars, struct error *err) {
    if (!name.len) {
        error_format(err, 0, "the host needs a name");
        return NULL;
    }
    int64_t port = take_port(&name);
    if (port)
        value_set_int(vars, "ansible_port", port);
    struct inventory_host *host = inventory_host(inventory, name);
    host->added = host->added ?: value_map(inventory->project->arena);
    for (size_t i = 0; i < vars->map.len; i++) {
        const struct value *old = value_find(host->added, vars->map.entries[i].key);
        inventory->version += !old || !value_equal(old, vars->map.entries[i].value);
    }
    merge_shallow(host->added, vars);
    return host;
}

static int read_assignment(struct arena *arena, struct str text, struct value *vars,
                           struct error *err) {
    ptrdiff_t equals = str_find(text, STR("="));
    if (equals <= 0)
        return error_set(err, "expected key=value, not '%.*s'", STR_ARG(text));
    struct str given = str_trim(str_slice(text, (size_t)equals + 1, text.len));
    /* As in Python, a comment may follow a literal. */
    ptrdiff_t comment = str_find(given, STR(" #"));
    struct value *value = words_literal(arena, given);
    if (!value && comment > 0)
        value = words_literal(arena, str_slice(given, 0, (size_t)comment));
    value_put(vars, value_str(arena, str_trim(str_slice(text, 0, (size_t)equals))),
              value ?: value_str(arena, given));
    return 0;
}

static int read_host_line(struct inventory *inventory, struct inventory_group *group,
                          const char *path, struct str line, struct error *err) {
    struct arena *arena = inventory->project->arena;
    struct value *vars = value_map(arena);
    struct str name, word;
    if (words_next(&line, &name, err) < 0)
        return -1;
    while ((line = str_trim(line)).len && line.data[0] != '#')
        if (words_next(&line, &word, err) < 0 ||
            read_assignment(arena, words_unquote(arena, word), vars, err) < 0)
            return -1;
    return inventory_add_hosts(inventory, group, path, words_unquote(arena, name), vars, err);
}

struct section {
    struct inventory_group *group;
    struct str kind;
};

/* 0 if the line is no heading. */
static int read_heading(struct inventory *inventory, struct str line, struct section *section,
                        struct error *err) {
    ptrdiff_t end = line.data[0] == '[' ? str_find(line, STR("]")) : -1;
    struct str after = str_trim(str_slice(line, (size_t)(end + 1), line.len)), name = STR("");
    if (end < 0 ? line.data[0] != '[' : after.len && after.data[0] != '#')
        return 0;
    section->kind = str_slice(line, 1, end < 0 ? 1 : (size_t)end);
    str_next_field(&section->kind, ':', &name);
    if (!name.len || str_find(name, STR(" ")) >= 0 ||
        (section->kind.len && !words_include("hosts vars children", section->kind)))
        return error_set(err, "expected [group], [group:vars] or [group:children], not '%.*s'",
                         STR_ARG(line));
    section->group = inventory_group(inventory, name);
    return 1;
}

static int read_ini_line(struct inventory *inventory, const char *path, struct str line,
                         struct section *section, struct error *err) {
    int heading = read_heading(inventory, line, section, err);
    if (heading)
        return heading;
    if (str_is(section->kind, "vars"))
        return read_assignment(inventory->project->arena, line, section->group->vars, err);
    if (!str_is(section->kind, "children"))
        return read_host_line(inventory, section->group, path, line, err);
    struct str name;
    if (words_next(&line, &name, err) < 0)
        return -1;
    return inventory_adopt(inventory, section->group, inventory_group(inventory, name), err);
}

int inventory_read_ini(struct inventory *inventory, const char *path, struct str text,
                       struct error *err) {
    struct section section = {inventory->ungrouped, STR("")};
    struct str rest = utf8_without_bom(text), line;
    inventory->version++;
    for (size_t number = 1; str_next_field(&rest, '\n', &line); number++) {
        line = str_trim(line);
        if (line.len && line.data[0] != '#' && line.data[0] != ';' &&
            read_ini_line(inventory, path, line, &section, err) < 0)
            return error_wrap(err, "%s:%zu", path, number);
    }
    return 0;
}

static int read_group(struct inventory *inventory, const char *path, struct inventory_group *group,
                      const struct value *body, struct error *err);

/* A file has mappings of hosts and children, where a program prints lists. */
static int read_members(struct inventory *inventory, const char *path,
                        struct inventory_group *group, const struct value *members, bool are_groups,
                        struct error *err) {
    struct arena *arena = inventory->project->arena;
    bool is_map = value_is(members, VALUE_MAP);
    const struct value *list = is_map ? NULL : value_as_list(arena, members);
    for (size_t i = 0; i < (is_map ? members->map.len : list->list.len); i++) {
        const struct value *key = is_map ? members->map.entries[i].key : list->list.items[i];
        const struct value *body = is_map ? members->map.entries[i].value : NULL;
        struct str name = str_of(words_as_text(arena, key));
        body = value_truthy(body) ? body : NULL;
        if (!are_groups && body && body->type != VALUE_MAP)
            return error_set(err, "%s:%u: a host's variables must be a mapping", path, key->line);
        struct inventory_group *child = are_groups ? inventory_group(inventory, name) : NULL;
        if ((child ? group ? inventory_adopt(inventory, group, child, err) : 0
                   : inventory_add_hosts(inventory, group, path, name, body, err)) < 0)
            return error_wrap(err, "%s:%u", path, key->line);
        if (child && body && read_group(inventory, path, child, body, err) < 0)
            return -1;
    }
    return 0;
}

static int read_group(struct inventory *inventory, const char *path, struct inventory_group *group,
                      const struct value *body, struct error *err) {
    if (body->type == VALUE_LIST)
        return read_members(inventory, path, group, body, false, err);
    const struct value *vars = value_get(body, "vars");
    if (body->type != VALUE_MAP || (value_truthy(vars) && vars->type != VALUE_MAP))
        return error_set(err, "%s:%u: the group '%s' and its vars must be mappings", path,
                         body->line, group->name);
    for (size_t i = 0; i < body->map.len; i++) {
        const char *key = words_as_text(inventory->project->arena, body->map.entries[i].key);
        if (!words_include("hosts vars children", str_of(key)))
            project_warn(inventory->project,
                         "%s: '%s' in the group '%s' is none of hosts, vars and children", path,
                         key, group->name);
    }
    if (value_truthy(vars))
        merge_shallow(group->vars, vars);
    if (read_members(inventory, path, group, value_get(body, "hosts"), false, err) < 0)
        return -1;
    return read_members(inventory, path, group, value_get(body, "children"), true, err);
}

static int read_document(struct inventory *inventory, const char *path, struct value *document,
                         struct error *err) {
    struct arena *arena = inventory->project->arena;
    if (value_is(value_get(document, "plugin"), VALUE_STR))
        return error_set(err, "%s: the inventory plugin '%s' is not supported", path,
                         value_get_text(document, "plugin", ""));
    const struct value *meta = value_remove(document, value_text(arena, "_meta"));
    const struct value *hostvars = value_get(meta, "hostvars");
    inventory->version++;
    if (read_members(inventory, path, NULL, document, true, err) < 0)
        return -1;
    for (size_t i = 0; value_is(hostvars, VALUE_MAP) && i < hostvars->map.len; i++) {
        const struct value_entry *entry = &hostvars->map.entries[i];
        const struct value *host = value_find(inventory->hosts, entry->key);
        if (host && entry->value->type == VALUE_MAP)
            merge_shallow(((struct inventory_host *)host->object.data)->vars, entry->value);
    }
    return 0;
}

static int read_file(struct inventory *inventory, const char *path, struct error *err) {
    const struct value *text = project_read_or_run(inventory->project, path, "--list", err);
    if (!text)
        return -1;
    const char *ending = strrchr(basename(path), '.');
    bool is_yaml = ending && words_include(".yml .yaml .json", str_of(ending));
    struct value *document = yaml_load_ansible(inventory->project->arena, text->str, path, err);
    /* A line of INI can pass for a key of YAML, but never for one that holds a group. */
    if (value_is(document, VALUE_MAP) && document->map.len &&
        (is_yaml || document->map.entries[0].value->type != VALUE_STR))
        return read_document(inventory, path, document, err);
    if (is_yaml && !document)
        return -1;
    if (value_is(document, VALUE_NULL) || (value_is(document, VALUE_MAP) && !document->map.len))
        return 0;
    return inventory_read_ini(inventory, path, text->str, err);
}

static int read_path(struct inventory *inventory, const char *path, int depth, struct error *err) {
    if (!path_is_folder(path))
        return read_file(inventory, path, err);
    if (depth > MAX_FOLDER_DEPTH)
        return error_set(err, "%s lies more than %d folders deep", path, MAX_FOLDER_DEPTH);
    struct arena *arena = inventory->project->arena;
    const struct value *names = path_list(arena, path, err);
    for (size_t i = 0; names && i < names->list.len; i++) {
        struct str name = names->list.items[i]->str;
        const char *ending = strrchr(name.data, '.');
        if (name.data[0] == '.' || str_ends_with(name, STR("~")) ||
            words_include("group_vars host_vars vars_plugins", name) ||
            (ending && words_include(IGNORED_ENDINGS, str_of(ending))))
            continue;
        if (read_path(inventory, path_under(arena, path, name.data), depth + 1, err) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

int inventory_load(struct inventory *inventory, const char *source, struct error *err) {
    struct arena *arena = inventory->project->arena;
    const char *path = path_under(arena, NULL, source);
    if (strchr(source, ',') && !path_exists(path)) {
        for (struct str rest = str_of(source), name; str_next_field(&rest, ',', &name);)
            if (str_trim(name).len &&
                inventory_add_hosts(inventory, inventory->all, NULL, str_trim(name), NULL, err) < 0)
                return -1;
        return 0;
    }
    value_append(inventory->folders,
                 value_text(arena, path_is_folder(path) ? path : path_folder_of(arena, path)));
    inventory->folders_version++;
    return read_path(inventory, path, 0, err);
}
