#include "router/access/policy.h"

#include "agent/args.h"
#include "base/glob.h"
#include "base/regex.h"
#include "router/access/acl.h"

static const struct value *blacklist_of(const struct conf *conf) {
    return value_get(conf->settings, "publisher_acl_blacklist");
}

const struct value *policy_acl(const struct conf *conf) {
    const struct value *table = value_get(conf->settings, "publisher_acl");
    return value_truthy(table) ? table : NULL;
}

bool policy_differs(const struct conf *a, const struct conf *b) {
    static const char *const names[] = {"publisher_acl", "publisher_acl_blacklist", "sudo_acl"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!value_equal(value_get(a->settings, names[i]), value_get(b->settings, names[i])))
            return true;
    return false;
}

/* A list's items, or a lone value as the only one. NULL after the last. */
static struct value *item_at(struct value *entries, size_t index) {
    if (value_is(entries, VALUE_LIST))
        return index < entries->list.len ? entries->list.items[index] : NULL;
    return index == 0 && !value_is(entries, VALUE_NULL) ? entries : NULL;
}

/* As in Salt, the pattern is tried as a glob and then as a regular expression. `unsure` is the
 * answer if that search is stopped. */
static bool name_matches(struct arena *arena, const char *pattern, struct str name, bool unsure) {
    struct error ignored;
    if (glob_matches(pattern, name.data))
        return true;
    if (!strpbrk(pattern, ".*+?^$[(|{\\"))
        return false;
    struct regex *regex = regex_compile(arena, str_of(pattern), 0, &ignored);
    int found = regex ? regex_find(regex, name, REGEX_FULLMATCH, &ignored) : 0;
    return found < 0 ? unsure : found > 0;
}

static bool names_group(struct str pattern) {
    return str_ends_with(pattern, STR("%"));
}

static bool user_matches(struct arena *arena, struct str pattern, struct policy_user user,
                         bool unsure) {
    if (!names_group(pattern))
        return name_matches(arena, pattern.data, str_of(user.name), unsure);
    for (size_t i = 0; user.groups && i < user.groups->list.len; i++)
        if (str_equal(args_as_str(arena, user.groups->list.items[i]),
                      str_slice(pattern, 0, pattern.len - 1)))
            return true;
    return false;
}

static void append_all(struct value *list, struct value *entries) {
    for (size_t i = 0; item_at(entries, i); i++)
        value_append(list, item_at(entries, i));
}

struct value *policy_permissions(struct arena *arena, const struct value *table,
                                 struct policy_user user, bool is_login) {
    struct value *permissions = value_list(arena);
    bool was_named = false;
    for (size_t i = 0; table && i < table->map.len; i++) {
        struct str who = args_as_str(arena, table->map.entries[i].key);
        if ((is_login && (str_is(who, "*") || who.data[0] == '^')) ||
            !user_matches(arena, who, user, false))
            continue;
        append_all(permissions, table->map.entries[i].value);
        was_named |= !names_group(who);
    }
    if (is_login && !was_named)
        append_all(permissions, value_get(table, "*"));
    return permissions;
}

bool policy_bars_user(const struct conf *conf, struct policy_user user) {
    struct value *users = value_get(blacklist_of(conf), "users");
    CLEANUP(arena_freep) struct arena *scratch = users ? arena_new() : NULL;
    for (size_t i = 0; item_at(users, i); i++)
        if (user_matches(scratch, args_as_str(scratch, item_at(users, i)), user, true))
            return true;
    return false;
}

bool policy_bars_function(const struct conf *conf, struct str function) {
    struct value *modules = value_get(blacklist_of(conf), "modules");
    CLEANUP(arena_freep) struct arena *scratch = modules ? arena_new() : NULL;
    struct str module = str_bytes(function.data, strcspn(function.data, "."));
    for (size_t i = 0; item_at(modules, i); i++) {
        const char *pattern = args_as_str(scratch, item_at(modules, i)).data;
        if (str_is(module, pattern) || name_matches(scratch, pattern, function, true))
            return true;
    }
    return false;
}

/* A pattern that is wrong would bar nothing, in silence. */
static int check_barred(struct arena *arena, struct value_entry section, struct error *err) {
    if (!value_is_text(section.key, "users") && !value_is_text(section.key, "modules"))
        return error_set(err, "the only keys are users and modules");
    const struct value *pattern;
    for (size_t i = 0; (pattern = item_at(section.value, i)); i++) {
        if (pattern->type != VALUE_STR)
            return error_set(err, "expected a string, not %s", value_type_name(pattern));
        if (strpbrk(pattern->str.data, "^(|\\") && !regex_compile(arena, pattern->str, 0, err))
            return -1;
    }
    return 0;
}

static int blame(struct arena *arena, const char *setting, const struct value *key,
                 struct error *err) {
    return error_wrap(err, "%s: %s (line %u)", setting, args_as_str(arena, key).data, key->line);
}

int policy_check(const struct conf *conf, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *table = policy_acl(conf), *blacklist = blacklist_of(conf);
    for (size_t i = 0; table && i < table->map.len; i++) {
        struct value_entry user = table->map.entries[i];
        if (user.value->type != VALUE_NULL && !acl_new(arena, user.value, conf->nodegroups, err))
            return blame(arena, "publisher_acl", user.key, err);
    }
    for (size_t i = 0; value_is(blacklist, VALUE_MAP) && i < blacklist->map.len; i++)
        if (check_barred(arena, blacklist->map.entries[i], err) < 0)
            return blame(arena, "publisher_acl_blacklist", blacklist->map.entries[i].key, err);
    return 0;
}
