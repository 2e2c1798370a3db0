/* mysql_grants. Wanted and held privileges are both brought to lists with one privilege an item,
 * such as "SELECT" or "UPDATE (`name`)", which can be compared and also serve as SQL. */
#include "agent/ensure.h"
#include "agent/system/sql/mysql.h"
#include "agent/system/texts.h"
#include "base/regex.h"

#include <strings.h>

#define ALL "ALL PRIVILEGES"
#define GRANT_OPTION "GRANT OPTION"

struct grant_args {
    struct mysql_connection connection;
    struct arg_texts grant;
    const char *database, *user, *host;
    struct value *ssl_option;
    bool grant_option, escape, revoke_first;
};

#define ROW(...) ARG(struct grant_args, __VA_ARGS__)
static const struct arg_spec grant_spec[] = {
    ROW(grant, ARG_TEXTS, "Privileges, such as `select, update (name)`.", .required = true),
    ROW(database, ARG_TEXT, "What they are on, such as `shop.*`.", .required = true),
    ROW(user, ARG_TEXT, "Who has them.", .required = true),
    ROW(host, ARG_TEXT, "Where that user connects from.", .fallback = "localhost"),
    ROW(grant_option, ARG_BOOL, "Also the right to pass them on."),
    ROW(escape, ARG_BOOL, "Unless this is set, `_` is a wildcard, and names may be in backticks.",
        .fallback = "True"),
    ROW(revoke_first, ARG_BOOL, "Take away the user's other privileges on the same object."),
    ROW(ssl_option, ARG_ANY,
        "Demands on the connection, set with the grant: a list of maps with the keys SSL, X509, "
        "SUBJECT, ISSUER or CIPHER."),
    ARG_INCLUDE(struct grant_args, connection, mysql_connection_spec),
    {0},
};

static const char *unquoted(struct arena *arena, struct str name) {
    name = str_trim(name);
    if (name.len < 2 || name.data[0] != '`' || name.data[name.len - 1] != '`')
        return arena_str(arena, name).data;
    char *text = arena_alloc(arena, name.len), *end = text;
    for (size_t i = 1; i < name.len - 1; i += 1 + (name.data[i] == '`'))
        *end++ = name.data[i];
    return text;
}

static void add_privilege(struct value *list, struct str words, struct str columns) {
    struct arena *arena = list->list.arena;
    const char *given = arena_str(arena, words).data;
    const char *name = texts_join(arena, sql_privileges(arena, (struct arg_texts){&given, 1}), "");
    name = strcmp(name, "ALL") == 0 ? ALL : name;
    /* MariaDB takes MySQL's name, and shows its own. */
    name = strcmp(name, "BINLOG MONITOR") == 0 ? "REPLICATION CLIENT" : name;
    if (!columns.len && strcmp(name, "USAGE") != 0)
        value_append(list, value_text(arena, name));
    for (struct str column; str_next_field(&columns, ',', &column);)
        value_append(
            list, value_printf(arena, "%s (%s)", name, mysql_name(arena, unquoted(arena, column))));
}

static int read_privileges(struct value *list, struct str text, struct error *err) {
    struct regex *item = regex_compile(
        list->list.arena, STR("\\s*([A-Za-z][A-Za-z_ ]*)(?:\\(([^()]+)\\))?\\s*(?:,|$)"), 0, err);
    for (struct str rest = text; rest.len;
         rest = str_slice(rest, regex_group(item, 0).len, rest.len)) {
        if (!item || regex_find(item, rest, REGEX_MATCH, err) <= 0)
            return error_set(err, "'%.*s' is not a list of privileges", STR_ARG(text));
        add_privilege(list, regex_group(item, 1), regex_group(item, 2));
    }
    return 0;
}

static const char *quoted_part(struct arena *arena, struct str part, const struct grant_args *args,
                               bool is_pattern) {
    if (str_is(part, "*"))
        return "*";
    if (!args->escape)
        return mysql_name(arena, unquoted(arena, part));
    CLEANUP(buf_free) struct buf name = {0};
    for (size_t i = 0; i < part.len; i++)
        buf_printf(&name, is_pattern && part.data[i] == '_' ? "\\%c" : "%c", part.data[i]);
    return mysql_name(arena, buf_text(&name));
}

/* The object as SHOW GRANTS prints it, or NULL. */
static const char *read_target(struct arena *arena, const struct grant_args *args,
                               struct error *err) {
    const char *dot = strrchr(args->database, '.');
    if (!dot) {
        error_format(err, 0, "database must be like shop.* or shop.orders, not '%s'",
                     args->database);
        return NULL;
    }
    struct str database = str_bytes(args->database, (size_t)(dot - args->database));
    return arena_printf(arena, "%s.%s", quoted_part(arena, database, args, strcmp(dot, ".*") == 0),
                        quoted_part(arena, str_of(dot + 1), args, false));
}

struct grants {
    const char *target, *account;
    struct value *wanted, *held;
};

static int read_wanted(struct arena *arena, const struct grant_args *args, struct grants *grants,
                       struct error *err) {
    *grants =
        (struct grants){read_target(arena, args, err), mysql_account(arena, args->user, args->host),
                        value_list(arena), value_list(arena)};
    for (size_t i = 0; i < args->grant.len; i++)
        if (read_privileges(grants->wanted, str_of(args->grant.items[i]), err) < 0)
            return -1;
    if (args->grant_option)
        value_append(grants->wanted, value_text(arena, GRANT_OPTION));
    return grants->target ? 0 : -1;
}

static int read_held(struct state *state, const struct grant_args *args, struct grants *grants,
                     struct error *err) {
    const struct value *rows =
        mysql_run(state->ctx, &args->connection, err, "SHOW GRANTS FOR %s", grants->account);
    struct str middle = str_of(arena_printf(state->arena, " ON %s TO ", grants->target));
    for (size_t i = 1; rows && i < rows->list.len; i++) {
        struct str line = rows->list.items[i]->list.items[0]->str;
        ptrdiff_t at = str_find(line, middle);
        if (at < (ptrdiff_t)strlen("GRANT "))
            continue;
        if (read_privileges(grants->held, str_slice(line, strlen("GRANT "), (size_t)at), err) < 0)
            return -1;
        if (str_find(line, STR(" WITH " GRANT_OPTION)) > at)
            value_append(grants->held, value_text(state->arena, GRANT_OPTION));
    }
    return rows ? 0 : -1;
}

/* Those of `these` that `those` does, or does not, cover. */
static struct value *sift(struct arena *arena, const struct value *these, const struct value *those,
                          bool covered) {
    struct value *kept = value_list(arena);
    bool has_all = texts_have(those, ALL);
    for (size_t i = 0; i < these->list.len; i++) {
        const char *name = these->list.items[i]->str.data;
        if (covered == (texts_have(those, name) || (has_all && strcmp(name, GRANT_OPTION) != 0)))
            value_append(kept, these->list.items[i]);
    }
    return kept;
}

/* ALL cannot share a statement with another privilege. */
static void plan_change(struct work *work, const struct grant_args *args,
                        const struct grants *grants, const struct value *privileges, bool grant) {
    struct arena *arena = work->ctx->arena;
    struct value *lone = value_list(arena), *all = value_list(arena);
    value_append(all, value_text(arena, ALL));
    if (texts_have(privileges, ALL))
        lone = all;
    const struct value *parts[] = {lone, sift(arena, privileges, lone, false)};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i]->list.len)
            mysql_plan(work, &args->connection, "%s %s ON %s %s %s", grant ? "GRANT" : "REVOKE",
                       texts_join(arena, parts[i], ", "), grants->target, grant ? "TO" : "FROM",
                       grants->account);
}

static int add_demand(struct value *demands, const struct value_entry *entry, struct error *err) {
    struct arena *arena = demands->list.arena;
    const char *key = args_as_str(arena, entry->key).data;
    bool is_flag = strcasecmp(key, "SSL") == 0 || strcasecmp(key, "X509") == 0;
    if (!is_flag && strcasecmp(key, "SUBJECT") != 0 && strcasecmp(key, "ISSUER") != 0 &&
        strcasecmp(key, "CIPHER") != 0)
        return error_set(err, "'%s' is not an SSL option", key);
    const char *text = is_flag ? "" : mysql_text(arena, args_as_str(arena, entry->value).data);
    if (value_truthy(entry->value))
        value_append(demands, value_printf(arena, "%s %s", key, text));
    return 0;
}

static int plan_demands(struct work *work, const struct grant_args *args, const char *account,
                        struct error *err) {
    struct value *demands = value_list(work->ctx->arena);
    const struct value *options = args->ssl_option;
    if (value_truthy(options) && options->type != VALUE_LIST)
        return error_set(err, "ssl_option must be a list of maps");
    for (size_t i = 0; value_truthy(options) && i < options->list.len; i++) {
        const struct value *option = options->list.items[i];
        if (option->type != VALUE_MAP)
            return error_set(err, "ssl_option must be a list of maps");
        for (size_t k = 0; k < option->map.len; k++)
            if (add_demand(demands, &option->map.entries[k], err) < 0)
                return -1;
    }
    if (demands->list.len)
        mysql_plan(work, &args->connection, "ALTER USER %s REQUIRE %s", account,
                   texts_join(work->ctx->arena, demands, " AND "));
    return 0;
}

static int conclude(struct state *state, struct work *work, const struct grant_args *args,
                    const char *outcome) {
    work_note_text(work, state->name, outcome);
    return ensure_verdict(state, "The access of %s@%s to %s", args->user, args->host,
                          args->database);
}

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct grant_args *args = raw;
    struct grants grants;
    if (read_wanted(state->arena, args, &grants, err) < 0)
        return -1;
    if (read_held(state, args, &grants, err) < 0)
        return ensure_later(state, err);
    const struct value *extra = sift(state->arena, grants.held, grants.wanted, false);
    bool is_too_much = args->revoke_first && extra->list.len;
    struct work *work = ensure_begin(state);
    if (is_too_much || sift(state->arena, grants.wanted, grants.held, false)->list.len) {
        if (plan_demands(work, args, grants.account, err) < 0)
            return -1;
        if (is_too_much)
            plan_change(work, args, &grants, extra, false);
        plan_change(work, args, &grants, grants.wanted, true);
    }
    return conclude(state, work, args, "Present");
}

static int absent_inspect(struct state *state, const void *raw, struct error *err) {
    const struct grant_args *args = raw;
    struct grants grants;
    if (read_wanted(state->arena, args, &grants, err) < 0)
        return -1;
    /* Error 1141 says that there is no such user. */
    if (read_held(state, args, &grants, err) < 0 && !strstr(err->text, "ERROR 1141 "))
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    bool from_all = texts_have(grants.held, ALL);
    plan_change(work, args, &grants,
                sift(state->arena, from_all ? grants.wanted : grants.held,
                     from_all ? grants.held : grants.wanted, true),
                false);
    return conclude(state, work, args, "Absent");
}

const struct state_def mysql_grant_states[] = {
    {"mysql_grants.absent", absent_inspect, ensure_apply, grant_spec,
     .doc = "Keep privileges from a MySQL account."},
    {"mysql_grants.present", present_inspect, ensure_apply, grant_spec,
     .doc = "Keep privileges granted to a MySQL account."},
    {0},
};
