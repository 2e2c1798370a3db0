/* postgres_user and postgres_group: roles, which differ only in whether a new one may log in. */
#include "agent/states/sql/postgres.h"
#include "agent/system/texts.h"

static const struct {
    const char *argument, *column, *word;
} flags[] = {
    {"createdb", "rolcreatedb", "CREATEDB"},
    {"createroles", "rolcreaterole", "CREATEROLE"},
    {"superuser", "rolsuper", "SUPERUSER"},
    {"inherit", "rolinherit", "INHERIT"},
    {"replication", "rolreplication", "REPLICATION"},
    {"login", "rolcanlogin", "LOGIN"},
};
enum {
    LOGIN = COUNT_OF(flags) - 1
};

struct role_args {
    struct postgres_connection connection;
    struct value *flags[COUNT_OF(flags)], *encrypted;
    const char *password, *default_password, *valid_until;
    struct arg_texts groups;
    bool refresh_password;
};

#define ROW(...) ARG(struct role_args, __VA_ARGS__)
#define FLAG(name, index, doc) ARG_AS(name, struct role_args, flags[index], ARG_ANY, doc)

static const struct arg_spec role_spec[] = {
    FLAG("createdb", 0, "Whether it may create databases."),
    FLAG("createroles", 1, "Whether it may create roles."),
    FLAG("superuser", 2, "Whether it is a superuser."),
    FLAG("inherit", 3, "Whether it has the rights of its groups."),
    FLAG("replication", 4, "Whether it may stream changes."),
    FLAG("login", LOGIN, "Whether it may log in. A new user may, and a new group may not."),
    ROW(password, ARG_TEXT, "The password, or its hash."),
    ROW(default_password, ARG_TEXT, "A password for a new role alone."),
    ROW(encrypted, ARG_ANY, "`scram-sha-256` or `md5`. By default, as the server prefers."),
    ROW(refresh_password, ARG_BOOL, "Set the password on every run, and never read its hash."),
    ROW(valid_until, ARG_TEXT, "When the password expires, or `infinity`."),
    ROW(groups, ARG_TEXTS, "Roles that it must be a member of."),
    ARG_INCLUDE(struct role_args, connection, postgres_state_spec),
    {0},
};

/* What the server says, and the difference from what is wanted. */
struct role {
    const struct value *row; /* Has `rolname` only if the role exists. */
    bool exists;
    struct value *options, *changes;
};

/* Only a superuser may read hashes, so they are left alone unless they matter. */
static int read_role(struct state *state, const struct role_args *args, struct role *role,
                     struct error *err) {
    struct arena *arena = state->arena;
    *role = (struct role){.options = value_list(arena), .changes = value_map(arena)};
    int status = postgres_state_find(
        state, &args->connection, &role->row, err,
        "SELECT r.*, current_setting('password_encryption') AS preferred, "
        "coalesce(rolvaliduntil, 'infinity') <> %s::timestamptz AS other_expiry, "
        "ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid) AS groups "
        "FROM (SELECT 1) one LEFT JOIN %s r ON rolname = %s",
        args->valid_until ? postgres_text(arena, args->valid_until) : "NULL",
        args->password && !args->refresh_password ? "pg_authid" : "pg_roles",
        postgres_text(arena, state->name));
    role->exists = value_is(value_get(role->row, "rolname"), VALUE_STR);
    return status;
}

static void compare_flags(struct arena *arena, const struct role_args *args, bool is_user,
                          struct role *role) {
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        bool is_given = args->flags[i] && args->flags[i]->type != VALUE_NULL;
        bool wanted = is_given ? args_as_bool(args->flags[i]) : is_user;
        if (role->exists ? is_given && wanted != value_truthy(value_get(role->row, flags[i].column))
                         : is_given || i == LOGIN) {
            value_append(role->options,
                         value_printf(arena, "%s%s", wanted ? "" : "NO", flags[i].word));
            value_set_bool(role->changes, flags[i].argument, wanted);
        }
    }
}

static int compare_password(struct state *state, const struct role_args *args, struct role *role,
                            struct error *err) {
    struct arena *arena = state->arena;
    const char *password = args->password || role->exists ? args->password : args->default_password;
    const char *stored = value_get_text(role->row, "rolpassword", "");
    const struct value *kind = value_truthy(args->encrypted) ? args->encrypted : NULL;
    if (value_is(kind, VALUE_STR) && !value_is_text(kind, "md5") &&
        !value_is_text(kind, "scram-sha-256"))
        return error_set(err, "encrypted must be scram-sha-256 or md5");
    if (!password)
        return 0;
    bool scram = value_is_text(kind ? kind : value_get(role->row, "preferred"), "scram-sha-256");
    bool is_right_kind = !kind || postgres_is_hash(password) || scram == (*stored == 'S');
    bool is_set = *password
                      ? is_right_kind && postgres_hash_matches(arena, state->name, password, stored)
                      : !*stored;
    if (is_set && !args->refresh_password)
        return 0;
    const char *hash = postgres_hash(arena, state->name, password, scram, err);
    if (!hash)
        return -1;
    value_append(role->options, value_printf(arena, "PASSWORD %s",
                                             *password ? postgres_text(arena, hash) : "NULL"));
    value_set_bool(role->changes, "password", true);
    return 0;
}

/* One transaction, so that a missing group leaves no role half made. */
static void plan_role(struct state *state, const struct role_args *args, const struct role *role) {
    struct arena *arena = state->arena;
    const char *name = postgres_name(arena, state->name), *grants = "";
    struct value *groups =
        texts_without(arena, texts_of_args(arena, args->groups), value_get(role->row, "groups"));
    for (size_t i = 0; i < groups->list.len; i++)
        grants = arena_printf(arena, "%sGRANT %s TO %s; ", grants,
                              postgres_name(arena, groups->list.items[i]->str.data), name);
    if (groups->list.len)
        value_set(role->changes, "groups", groups);
    struct work *work = ensure_begin(state);
    if (role->changes->map.len)
        postgres_plan(work, &args->connection, "BEGIN; %s ROLE %s %s; %sCOMMIT",
                      role->exists ? "ALTER" : "CREATE", name,
                      texts_join(arena, role->options, " "), grants);
    work_note(work, state->name, role->exists ? role->changes : value_text(arena, "Present"));
    if (role->exists)
        work_preview(work, state->expected);
}

static int inspect_role(struct state *state, const struct role_args *args, bool is_user,
                        struct error *err) {
    struct role role;
    if (read_role(state, args, &role, err) < 0)
        return ensure_later(state, err);
    compare_flags(state->arena, args, is_user, &role);
    if (compare_password(state, args, &role, err) < 0)
        return -1;
    if (value_truthy(value_get(role.row, "other_expiry"))) {
        value_append(role.options, value_printf(state->arena, "VALID UNTIL %s",
                                                postgres_text(state->arena, args->valid_until)));
        value_set_text(role.changes, "valid_until", args->valid_until);
    }
    plan_role(state, args, &role);
    return ensure_verdict(state, "The role %s", state->name);
}

static int user_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_role(state, args, true, err);
}

static int group_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_role(state, args, false, err);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    return postgres_state_absent(state, args, &postgres_role, "", err);
}

const struct state_def postgres_role_states[] = {
    {"postgres_group.absent", absent_inspect, ensure_apply, postgres_state_spec,
     .doc = "Keep a PostgreSQL role away."},
    {"postgres_group.present", group_inspect, ensure_apply, role_spec,
     .doc = "Keep a PostgreSQL role that serves as a group."},
    {"postgres_user.absent", absent_inspect, ensure_apply, postgres_state_spec,
     .doc = "Keep a PostgreSQL role away."},
    {"postgres_user.present", user_inspect, ensure_apply, role_spec,
     .doc = "Keep a PostgreSQL role that logs in."},
    {0},
};
