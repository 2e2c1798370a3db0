#include "agent/system/sql/postgres.h"

#include "base/base64.h"
#include "base/digest.h"
#include "base/json.h"

#define SCRAM_PREFIX "SCRAM-SHA-256$"

enum {
    SCRAM_ROUNDS = 4096,
    SCRAM_MAX_ROUNDS = 1000000,
    SCRAM_SALT_BYTES = 16,
    KEY_BYTES = crypto_auth_hmacsha256_BYTES,
};

#define CONNECTION(name, ...) ARG_AS(name, struct postgres_connection, __VA_ARGS__)
const struct arg_spec postgres_connection_spec[] = {
    CONNECTION("user", user, ARG_TEXT, "The role to connect as."),
    CONNECTION("host", host, ARG_TEXT, "The server, or the folder of its socket."),
    CONNECTION("port", port, ARG_TEXT, "Its port."),
    CONNECTION("maintenance_db", database, ARG_TEXT, "The database to connect to."),
    CONNECTION("password", password, ARG_TEXT, "The role's password."),
    CONNECTION("runas", runas, ARG_TEXT, "The account to run psql as: on a socket, postgres."),
    {0},
};

const struct postgres_kind postgres_role = {"role", "pg_roles", "rolname"},
                           postgres_database = {"database", "pg_database", "datname"},
                           postgres_schema = {"schema", "pg_namespace", "nspname"},
                           postgres_tablespace = {"tablespace", "pg_tablespace", "spcname"},
                           postgres_extension = {"extension", "pg_extension", "extname"};

const char *postgres_name(struct arena *arena, const char *name) {
    return name ? sql_quote(arena, name, '"', "\"") : NULL;
}

/* The E form means the same whatever standard_conforming_strings is. */
const char *postgres_text(struct arena *arena, const char *text) {
    return text ? arena_printf(arena, "E%s", sql_quote(arena, text, '\'', "'\\")) : NULL;
}

static struct program *psql_new(struct function_context *ctx, struct postgres_connection to,
                                struct error *err) {
    const struct {
        const char **field, *setting, *variable;
    } parts[] = {{&to.host, "postgres.host", "PGHOST"},
                 {&to.port, "postgres.port", "PGPORT"},
                 {&to.user, "postgres.user", "PGUSER"},
                 {&to.password, "postgres.pass", "PGPASSWORD"},
                 {&to.database, "postgres.maintenance_db", "PGDATABASE"}};
    const char *folder = NULL;
    if (sql_setting(ctx, &folder, "postgres.bins_dir", err) < 0)
        return NULL;
    /* A terse error does not quote the statement. */
    struct program *psql =
        program_new(ctx, folder ? arena_printf(ctx->arena, "%s/psql", folder) : "psql",
                    "--no-psqlrc", "--quiet", "--no-password", "--no-align", "--tuples-only",
                    "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse", NULL);
    program_set_env(psql, "PGCLIENTENCODING", "UTF8");
    program_set_env(psql, "PGDATABASE", "postgres");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (sql_setting(ctx, parts[i].field, parts[i].setting, err) < 0)
            return NULL;
        if (*parts[i].field)
            program_set_env(psql, parts[i].variable, *parts[i].field);
    }
    /* On its own socket, a server knows us by our account. */
    psql->options.runas = to.runas || (to.host && *to.host != '/') ? to.runas : "postgres";
    return psql;
}

const char *postgres_run(struct function_context *ctx, const struct postgres_connection *connection,
                         const char *sql, struct error *err) {
    struct program *psql = psql_new(ctx, *connection, err);
    return !psql || sql_feed(psql, sql, err) < 0 ? NULL : program_output(psql, err);
}

struct value *postgres_select(struct function_context *ctx,
                              const struct postgres_connection *connection, const char *select,
                              struct error *err) {
    const char *sql = arena_printf(
        ctx->arena, "WITH answer AS (%s\n) SELECT coalesce(json_agg(answer), '[]') FROM answer",
        select);
    const char *printed = postgres_run(ctx, connection, sql, err);
    struct value *rows = printed ? json_parse(ctx->arena, str_of(printed), err) : NULL;
    if (rows && rows->type != VALUE_LIST)
        error_format(err, 0, "psql did not print a list of rows");
    return value_is(rows, VALUE_LIST) ? rows : NULL;
}

int postgres_exists(struct function_context *ctx, const struct postgres_connection *connection,
                    const struct postgres_kind *kind, const char *name, struct error *err) {
    const char *select = arena_printf(ctx->arena, "SELECT 1 FROM %s WHERE %s = %s", kind->catalog,
                                      kind->column, postgres_text(ctx->arena, name));
    const struct value *rows = postgres_select(ctx, connection, select, err);
    return rows ? rows->list.len > 0 : -1;
}

struct statement {
    const struct postgres_connection *connection;
    const char *sql;
};

static int execute(struct function_context *ctx, const void *data, struct error *err) {
    const struct statement *statement = data;
    return postgres_run(ctx, statement->connection, statement->sql, err) ? 0 : -1;
}

void postgres_plan(struct work *work, const struct postgres_connection *connection,
                   const char *format, ...) {
    struct statement *statement = arena_alloc(work->ctx->arena, sizeof *statement);
    va_list args;
    va_start(args, format);
    *statement = (struct statement){connection, arena_vprintf(work->ctx->arena, format, args)};
    va_end(args);
    work_call(work, execute, statement);
}

static void hmac(struct str key, struct str text, unsigned char mac[KEY_BYTES]) {
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)text.data, text.len);
    crypto_auth_hmacsha256_final(&state, mac);
}

/* PBKDF2, for one block. */
static void stretch(struct str password, struct str salt, int64_t rounds,
                    unsigned char sum[KEY_BYTES]) {
    CLEANUP(buf_free) struct buf first = {0};
    buf_add(&first, salt);
    buf_add(&first, STR("\0\0\0\1"));
    unsigned char block[KEY_BYTES];
    memset(sum, 0, KEY_BYTES);
    for (int64_t round = 0; round < rounds; round++) {
        hmac(password, round ? str_bytes(block, sizeof block) : buf_str(&first), block);
        for (size_t i = 0; i < sizeof block; i++)
            sum[i] ^= block[i];
    }
}

/* The keys of RFC 5802, laid out as in pg_authid. */
static const char *scram_verifier(struct arena *arena, const char *password, struct str salt,
                                  int64_t rounds) {
    unsigned char salted[KEY_BYTES], client[KEY_BYTES], stored[KEY_BYTES], server[KEY_BYTES];
    stretch(str_of(password), salt, rounds, salted);
    hmac(str_bytes(salted, sizeof salted), STR("Client Key"), client);
    hmac(str_bytes(salted, sizeof salted), STR("Server Key"), server);
    crypto_hash_sha256(stored, client, sizeof client);
    CLEANUP(buf_free) struct buf text = {0};
    buf_printf(&text, SCRAM_PREFIX "%lld:", (long long)rounds);
    base64_add(&text, salt);
    buf_add_char(&text, '$');
    base64_add(&text, str_bytes(stored, sizeof stored));
    buf_add_char(&text, ':');
    base64_add(&text, str_bytes(server, sizeof server));
    return arena_str(arena, buf_str(&text)).data;
}

bool postgres_is_hash(const char *text) {
    if (str_starts_with(str_of(text), STR("md5")))
        return strlen(text + 3) == 32 && strspn(text + 3, "0123456789abcdef") == 32;
    return str_starts_with(str_of(text), STR(SCRAM_PREFIX));
}

const char *postgres_hash(struct arena *arena, const char *role, const char *password, bool scram,
                          struct error *err) {
    if (postgres_is_hash(password))
        return password;
    if (scram) {
        char salt[SCRAM_SALT_BYTES];
        randombytes_buf(salt, sizeof salt);
        return scram_verifier(arena, password, str_bytes(salt, sizeof salt), SCRAM_ROUNDS);
    }
    char hex[DIGEST_HEX_SIZE];
    if (digest_str(DIGEST_MD5, str_of(arena_printf(arena, "%s%s", password, role)), hex, err) < 0)
        return NULL;
    return arena_printf(arena, "md5%s", hex);
}

bool postgres_hash_matches(struct arena *arena, const char *role, const char *password,
                           const char *stored) {
    struct str rest = str_of(stored), scheme, count, salt;
    if (postgres_is_hash(password) || !str_starts_with(rest, STR(SCRAM_PREFIX))) {
        const char *hash = postgres_hash(arena, role, password, false, &(struct error){0});
        return hash && strcmp(hash, stored) == 0;
    }
    int64_t rounds;
    CLEANUP(buf_free) struct buf bytes = {0};
    return str_next_field(&rest, '$', &scheme) && str_next_field(&rest, ':', &count) &&
           str_next_field(&rest, '$', &salt) && str_to_int(count, &rounds) &&
           rounds <= SCRAM_MAX_ROUNDS && base64_decode(&bytes, salt) &&
           strcmp(scram_verifier(arena, password, buf_str(&bytes), rounds), stored) == 0;
}
