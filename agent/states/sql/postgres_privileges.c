/* postgres_privileges: what a role may do with an object, and membership of a group. */
#include "agent/states/sql/postgres.h"
#include "agent/system/texts.h"

struct privilege_args {
    struct postgres_connection connection;
    const char *object_name, *object_type, *prepend;
    struct arg_texts privileges;
    bool grant_option;
};

#define ROW(...) ARG(struct privilege_args, __VA_ARGS__)
static const struct arg_spec privilege_spec[] = {
    ROW(object_name, ARG_TEXT, "The object, or ALL for a schema's tables, sequences or functions.",
        .required = true),
    ROW(object_type, ARG_TEXT,
        "table, sequence, function, schema, database, tablespace, language or group.",
        .required = true),
    ROW(privileges, ARG_TEXTS, "Such as SELECT.", .fallback = "ALL"),
    ROW(grant_option, ARG_BOOL, "The role may pass them on."),
    ROW(prepend, ARG_TEXT, "The schema of a table, sequence or function.", .fallback = "public"),
    ARG_INCLUDE(struct privilege_args, connection, postgres_state_spec),
    {0},
};

struct kind {
    const char *type;
    char letter; /* For acldefault(). */
    const char *privileges;
    /* Selects each object's name, its name as SQL has it, owner, access list and perhaps schema. */
    const char *objects;
    bool in_schema;
};

#define RELATIONS                                                                                  \
    "SELECT relname, oid::regclass::text, relowner, relacl, relnamespace FROM pg_class WHERE "
static const struct kind kinds[] = {
    {"table", 'r', "SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER",
     RELATIONS "relkind IN ('r', 'v', 'm', 'f', 'p')", true},
    {"sequence", 's', "USAGE SELECT UPDATE", RELATIONS "relkind = 'S'", true},
    {"function", 'f', "EXECUTE",
     "SELECT proname, oid::regprocedure::text, proowner, proacl, pronamespace FROM pg_proc "
     "WHERE prokind <> 'p'",
     true},
    {"schema", 'n', "USAGE CREATE",
     "SELECT nspname, quote_ident(nspname), nspowner, nspacl FROM pg_namespace", false},
    {"database", 'd', "CREATE CONNECT TEMPORARY",
     "SELECT datname, quote_ident(datname), datdba, datacl FROM pg_database", false},
    {"tablespace", 't', "CREATE",
     "SELECT spcname, quote_ident(spcname), spcowner, spcacl FROM pg_tablespace", false},
    {"language", 'l', "USAGE",
     "SELECT lanname, quote_ident(lanname), lanowner, lanacl FROM pg_language", false},
};

static const struct kind *find_kind(const char *type, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].type, type) == 0)
            return &kinds[i];
    error_format(err, 0, "'%s' is not a type of object", type);
    return NULL;
}

/* The privileges with commas between, which are then known to be keywords; or NULL. */
static const char *read_privileges(struct arena *arena, const struct privilege_args *args,
                                   const struct kind *kind, struct error *err) {
    struct value *list = sql_privileges(arena, args->privileges);
    if (!list->list.len || texts_have(list, "ALL") || texts_have(list, "ALL PRIVILEGES"))
        return "ALL";
    const struct value *known = texts_words(arena, str_of(kind->privileges));
    for (size_t i = 0; i < list->list.len; i++) {
        if (value_is_text(list->list.items[i], "TEMP"))
            list->list.items[i] = value_text(arena, "TEMPORARY");
        if (!texts_have(known, list->list.items[i]->str.data)) {
            error_format(err, 0, "the privileges of a %s are %s, not '%s'", kind->type,
                         texts_join(arena, known, ", "), list->list.items[i]->str.data);
            return NULL;
        }
    }
    return texts_join(arena, list, ",");
}

static bool means_every(const struct privilege_args *args, const struct kind *kind) {
    return kind->in_schema && strcmp(args->object_name, "ALL") == 0;
}

/* The condition that picks the wanted objects. A function may come with its arguments' types. */
static const char *picking(struct arena *arena, const struct privilege_args *args,
                           const struct kind *kind) {
    const char *name = postgres_text(arena, args->object_name);
    const char *schema = postgres_text(arena, args->prepend);
    if (!kind->in_schema)
        return arena_printf(arena, "name = %s", name);
    if (kind->letter == 'f' && strchr(args->object_name, '('))
        return arena_printf(arena, "target = to_regprocedure(quote_ident(%s) || '.' || %s)::text",
                            schema, name);
    return arena_printf(arena, "space = (SELECT oid FROM pg_namespace WHERE nspname = %s)%s",
                        schema,
                        sql_clause(arena, "AND name =", means_every(args, kind) ? NULL : name));
}

static bool is_public(const struct state *state) {
    return strcmp(state->name, "public") == 0 || strcmp(state->name, "PUBLIC") == 0;
}

/* The server pairs each object with each wanted privilege, and names the objects that need work.
 * What it gives an owner by default is what ALL means in its version. */
static int find_work(struct state *state, const struct privilege_args *args,
                     const struct kind *kind, const char *privileges, bool present,
                     const struct value **row, struct error *err) {
    struct arena *arena = state->arena;
    const char *grantee = is_public(state)
                              ? "0"
                              : arena_printf(arena, "(SELECT oid FROM pg_roles WHERE rolname = %s)",
                                             postgres_text(arena, state->name));
    return postgres_state_find(
        state, &args->connection, row, err,
        "SELECT count(*) AS found, string_agg(DISTINCT target, ', ') FILTER (WHERE %s EXISTS ("
        "  SELECT 1 FROM aclexplode(coalesce(acl, acldefault('%c', owner))) held"
        "  WHERE held.grantee = %s AND held.privilege_type = wanted.privilege_type %s)) AS targets "
        "FROM (%s) o (name, target, owner, acl%s), aclexplode(acldefault('%c', owner)) wanted "
        "WHERE %s AND '{%s}' && ARRAY['ALL', wanted.privilege_type]",
        present ? "NOT" : "", kind->letter, grantee,
        present && args->grant_option ? "AND held.is_grantable" : "", kind->objects,
        kind->in_schema ? ", space" : "", kind->letter, picking(arena, args, kind), privileges);
}

static int conclude(struct state *state, struct work *work, const struct privilege_args *args,
                    bool present) {
    work_note_text(work, state->name, present ? "Present" : "Absent");
    return ensure_verdict(state, "The access of %s to %s", state->name, args->object_name);
}

static int inspect_membership(struct state *state, const struct privilege_args *args, bool present,
                              struct error *err) {
    struct arena *arena = state->arena;
    const struct value *row;
    if (postgres_state_find(state, &args->connection, &row, err,
                            "SELECT 1 FROM pg_auth_members WHERE pg_get_userbyid(roleid) = %s "
                            "AND pg_get_userbyid(member) = %s %s",
                            postgres_text(arena, args->object_name),
                            postgres_text(arena, state->name),
                            present && args->grant_option ? "AND admin_option" : "") < 0)
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    if (present != (row != NULL))
        postgres_plan(work, &args->connection, "%s %s %s %s %s", present ? "GRANT" : "REVOKE",
                      postgres_name(arena, args->object_name), present ? "TO" : "FROM",
                      postgres_name(arena, state->name),
                      present && args->grant_option ? "WITH ADMIN OPTION" : "");
    return conclude(state, work, args, present);
}

static int inspect(struct state *state, const struct privilege_args *args, bool present,
                   struct error *err) {
    if (strcmp(args->object_type, "group") == 0)
        return inspect_membership(state, args, present, err);
    const struct kind *kind = find_kind(args->object_type, err);
    const char *privileges = kind ? read_privileges(state->arena, args, kind, err) : NULL;
    const struct value *row;
    if (!privileges)
        return -1;
    if (find_work(state, args, kind, privileges, present, &row, err) < 0)
        return ensure_later(state, err);
    if (present && !value_get_int(row, "found", 0) && !means_every(args, kind)) {
        error_format(err, 0, "there is no %s %s", kind->type, args->object_name);
        return ensure_later(state, err);
    }
    struct work *work = ensure_begin(state);
    const char *targets = value_get_text(row, "targets", NULL);
    if (targets)
        postgres_plan(work, &args->connection, "%s %s ON %s %s %s %s %s",
                      present ? "GRANT" : "REVOKE", privileges, kind->type, targets,
                      present ? "TO" : "FROM",
                      is_public(state) ? "PUBLIC" : postgres_name(state->arena, state->name),
                      present && args->grant_option ? "WITH GRANT OPTION" : "");
    return conclude(state, work, args, present);
}

static int present_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, true, err);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, false, err);
}

const struct state_def postgres_privilege_states[] = {
    {"postgres_privileges.absent", absent_inspect, ensure_apply, privilege_spec,
     .doc = "Keep privileges from the named role."},
    {"postgres_privileges.present", present_inspect, ensure_apply, privilege_spec,
     .doc = "Keep privileges granted to the named role."},
    {0},
};
