/* mysql_database and mysql_user. */
#include "agent/system/sql/mysql.h"
#include "agent/ensure.h"
#include "agent/system/texts.h"
#include "base/digest.h"

#include <ctype.h>
#include <strings.h>

#define NATIVE "mysql_native_password"

struct mysql_args {
    struct mysql_connection connection;
    const char *character_set, *collate, *host, *password, *password_hash, *auth_plugin;
    bool allow_passwordless, unix_socket;
};

#define ROW(...) ARG(struct mysql_args, __VA_ARGS__)
#define SERVER ARG_INCLUDE(struct mysql_args, connection, mysql_connection_spec)
#define HOST ROW(host, ARG_TEXT, "Where the user connects from.", .fallback = "localhost")

static const struct arg_spec database_spec[] = {
    ROW(character_set, ARG_TEXT, "Its default character set."),
    ROW(collate, ARG_TEXT, "Its default collation."),
    SERVER,
    {0},
};
static const struct arg_spec no_database_spec[] = {SERVER, {0}};
static const struct arg_spec user_spec[] = {
    HOST,
    ROW(password, ARG_TEXT, "The password."),
    ROW(password_hash, ARG_TEXT, "Its hash, in place of it."),
    ROW(allow_passwordless, ARG_BOOL, "Accept an account without either."),
    ROW(unix_socket, ARG_BOOL, "Without a password, admit the machine's user of the same name."),
    ROW(auth_plugin, ARG_TEXT, NATIVE ", unix_socket or auth_socket.", .fallback = NATIVE),
    ARG_IGNORE("password_column"),
    SERVER,
    {0},
};
static const struct arg_spec no_user_spec[] = {HOST, SERVER, {0}};

/* Servers now call utf8 and its collations utf8mb3. */
static bool same_charset(struct arena *arena, const char *have, const char *wanted) {
    if (wanted && strncasecmp(wanted, "utf8", 4) == 0 &&
        str_starts_with(str_of(have), STR("utf8mb3")) && strncasecmp(wanted, "utf8mb", 6) != 0)
        wanted = arena_printf(arena, "utf8mb3%s", wanted + 4);
    return !wanted || strcasecmp(have, wanted) == 0;
}

static struct value *read_database(struct state *state, const struct mysql_args *args,
                                   struct error *err) {
    return mysql_run(state->ctx, &args->connection, err,
                     "SELECT default_character_set_name, default_collation_name "
                     "FROM information_schema.schemata WHERE schema_name = %s",
                     mysql_text(state->arena, state->name));
}

static int database_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mysql_args *args = raw;
    struct arena *arena = state->arena;
    const struct value *rows = read_database(state, args, err);
    if (!rows)
        return ensure_later(state, err);
    const char *set = texts_unless_empty(args->character_set);
    const char *collation = texts_unless_empty(args->collate);
    struct work *work = ensure_begin(state);
    if (!rows->list.len || !same_charset(arena, mysql_cell(rows, 0), set) ||
        !same_charset(arena, mysql_cell(rows, 1), collation))
        mysql_plan(work, &args->connection, "%s DATABASE %s%s%s",
                   rows->list.len ? "ALTER" : "CREATE", mysql_name(arena, state->name),
                   sql_clause(arena, "CHARACTER SET", mysql_text(arena, set)),
                   sql_clause(arena, "COLLATE", mysql_text(arena, collation)));
    work_note_text(work, state->name, rows->list.len ? "Updated" : "Present");
    return ensure_verdict(state, "The database %s", state->name);
}

static int drop(struct state *state, const struct mysql_args *args, const struct value *rows,
                const char *kind, const char *quoted, const struct error *err) {
    if (!rows)
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    if (rows->list.len)
        mysql_plan(work, &args->connection, "DROP %s %s", kind, quoted);
    work_note_text(work, state->name, "Absent");
    return ensure_verdict(state, "The %s %s", kind, state->name);
}

static int no_database_inspect(struct state *state, const void *args, struct error *err) {
    return drop(state, args, read_database(state, args, err), "database",
                mysql_name(state->arena, state->name), err);
}

static struct value *read_user(struct state *state, const struct mysql_args *args,
                               struct error *err) {
    return mysql_run(state->ctx, &args->connection, err,
                     "SELECT plugin, authentication_string FROM mysql.user "
                     "WHERE user = %s AND host = LOWER(%s)",
                     mysql_text(state->arena, state->name), mysql_text(state->arena, args->host));
}

/* SHA-1, twice. Hashing here keeps the password out of the server's logs. NULL on failure. */
static const char *native_hash(struct arena *arena, const char *password, struct error *err) {
    char hex[DIGEST_HEX_SIZE];
    unsigned char once[20];
    if (digest_str(DIGEST_SHA1, str_of(password), hex, err) < 0)
        return NULL;
    sodium_hex2bin(once, sizeof once, hex, 2 * sizeof once, NULL, NULL, NULL);
    if (digest_str(DIGEST_SHA1, str_bytes(once, sizeof once), hex, err) < 0)
        return NULL;
    for (char *c = hex; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return arena_printf(arena, "*%s", hex);
}

/* Sets `*hash` to the account's hash, "" for none, or NULL for a login by the socket. */
static int wanted_login(struct arena *arena, const struct mysql_args *args, const char **hash,
                        struct error *err) {
    bool by_socket = str_ends_with(str_of(args->auth_plugin), STR("_socket"));
    if (!by_socket && strcmp(args->auth_plugin, NATIVE) != 0)
        return error_set(err, "the auth_plugin '%s' is not supported", args->auth_plugin);
    *hash = texts_unless_empty(args->password_hash);
    if (texts_unless_empty(args->password) && !(*hash = native_hash(arena, args->password, err)))
        return -1;
    if (*hash || by_socket || args->unix_socket)
        return 0;
    *hash = "";
    return args->allow_passwordless
               ? 0
               : error_set(err, "give a password, a password_hash or allow_passwordless");
}

static int user_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mysql_args *args = raw;
    struct arena *arena = state->arena;
    const char *hash;
    if (wanted_login(arena, args, &hash, err) < 0)
        return -1;
    const struct value *rows = read_user(state, args, err);
    const struct value *server =
        rows && !hash ? mysql_run(state->ctx, &args->connection, err, "SELECT VERSION()") : rows;
    if (!rows || !server)
        return ensure_later(state, err);
    const char *plugin = hash                                       ? NATIVE
                         : strstr(mysql_cell(server, 0), "MariaDB") ? "unix_socket"
                                                                    : "auth_socket";
    struct work *work = ensure_begin(state);
    if (strcmp(mysql_cell(rows, 0), plugin) != 0 ||
        (hash && strcasecmp(mysql_cell(rows, 1), hash) != 0))
        mysql_plan(work, &args->connection, "%s USER %s IDENTIFIED WITH %s%s",
                   rows->list.len ? "ALTER" : "CREATE",
                   mysql_account(arena, state->name, args->host), plugin,
                   sql_clause(arena, "AS", mysql_text(arena, hash)));
    work_note_text(work, state->name, rows->list.len ? "Updated" : "Present");
    return ensure_verdict(state, "The user %s@%s", state->name, args->host);
}

static int no_user_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mysql_args *args = raw;
    return drop(state, args, read_user(state, args, err), "user",
                mysql_account(state->arena, state->name, args->host), err);
}

const struct state_def mysql_states[] = {
    {"mysql_database.absent", no_database_inspect, ensure_apply, no_database_spec,
     .doc = "Keep a MySQL database away."},
    {"mysql_database.present", database_inspect, ensure_apply, database_spec,
     .doc = "Keep a MySQL database."},
    {"mysql_user.absent", no_user_inspect, ensure_apply, no_user_spec,
     .doc = "Keep a MySQL account away."},
    {"mysql_user.present", user_inspect, ensure_apply, user_spec,
     .doc = "Keep a MySQL account, with its password."},
    {0},
};
