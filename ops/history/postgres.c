#include "ops/history/postgres.h"

#include "base/json.h"
#include "base/library.h"

#include <ctype.h>
#include <errno.h>
#include <libpq-fe.h>
#include <stdlib.h>

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(clear) X(connectdbParams) X(errorMessage) X(finish) X(getResult) X(getvalue) \
    X(parameterStatus) X(resultErrorField) X(resultStatus) X(sendQueryParams) \
    X(setNoticeProcessor) X(setSingleRowMode) X(status)
// clang-format on

#define UNDEFINED_TABLE "42P01"

static struct {
#define MEMBER(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(MEMBER)
} pq;

struct postgres {
    PGconn *connection;
};

/* The timeouts turn a server or a network that has gone silent into a failure. */
static const struct option {
    const char *keyword, *setting, *fixed;
} options[] = {
    {"host", .setting = "returner.pgjsonb.host"},
    {"port", .setting = "returner.pgjsonb.port"},
    {"user", .setting = "returner.pgjsonb.user"},
    {"password", .setting = "returner.pgjsonb.pass"},
    {"dbname", .setting = "returner.pgjsonb.db"},
    {"sslmode", .setting = "returner.pgjsonb.sslmode"},
    {"sslcert", .setting = "returner.pgjsonb.sslcert"},
    {"sslkey", .setting = "returner.pgjsonb.sslkey"},
    {"sslrootcert", .setting = "returner.pgjsonb.sslrootcert"},
    {"sslcrl", .setting = "returner.pgjsonb.sslcrl"},
    {"application_name", .fixed = "mangrove"},
    {"client_encoding", .fixed = "UTF8"},
    {"connect_timeout", .fixed = "10"},
    {"keepalives_idle", .fixed = "15"},
    {"keepalives_interval", .fixed = "5"},
    {"keepalives_count", .fixed = "3"},
};

/* Salt's manual writes None for an unset option, which YAML reads as text. */
static const char *value_of(const struct conf *conf, const struct option *option) {
    if (option->fixed)
        return option->fixed;
    const char *text = value_get_text(conf->settings, option->setting, NULL);
    return text && strncmp(option->keyword, "ssl", 3) == 0 && strcmp(text, "None") == 0 ? NULL
                                                                                        : text;
}

static int fail(const struct postgres *pg, const PGresult *result, struct error *err) {
    const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
    /* The details are left out, since they may quote a job's arguments or results. */
    struct str rest = str_of(pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                                 ?: pq.errorMessage(pg->connection));
    struct str line = STR("the connection was lost");
    str_next_field(&rest, '\n', &line);
    return error_set_code(err, state && strcmp(state, UNDEFINED_TABLE) == 0 ? ENOENT : 0,
                          "PostgreSQL: %.*s", STR_ARG(line));
}

static void log_notice(void *data UNUSED, const char *text) {
    log_debug("PostgreSQL: %s", text);
}

static int check_connection(const struct postgres *pg, struct error *err) {
    if (pq.status(pg->connection) != CONNECTION_OK)
        return fail(pg, NULL, err);
    const char *encoding = pq.parameterStatus(pg->connection, "server_encoding") ?: "unknown";
    return strcmp(encoding, "UTF8") == 0
               ? 0
               : error_set(err, "the database's encoding is %s, and must be UTF8", encoding);
}

struct postgres *postgres_new(const struct conf *conf, struct error *err) {
    const char *keywords[COUNT_OF(options) + 1] = {0}, *values[COUNT_OF(options) + 1] = {0};
    if (library_load("libpq.so.5", "PQ", LIBPQ_FUNCTIONS(LIBRARY_NAME), &pq, err) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        keywords[i] = options[i].keyword;
        values[i] = value_of(conf, &options[i]);
    }
    struct postgres *pg = xmalloc(sizeof *pg);
    pg->connection = pq.connectdbParams(keywords, values, false);
    pq.setNoticeProcessor(pg->connection, log_notice, NULL);
    if (check_connection(pg, err) == 0)
        return pg;
    postgres_free(pg);
    return NULL;
}

void postgres_free(struct postgres *pg) {
    if (pg)
        pq.finish(pg->connection);
    free(pg);
}

static int take_result(const struct postgres *pg, const PGresult *result, struct value *rows,
                       struct error *err) {
    ExecStatusType status = pq.resultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
        return 0;
    if (status != PGRES_SINGLE_TUPLE)
        return fail(pg, result, err);
    struct value *row = json_parse(rows->list.arena, str_of(pq.getvalue(result, 0, 0)), err);
    if (!row)
        return error_wrap(err, "reading a row from PostgreSQL");
    value_append(rows, row);
    return 0;
}

struct value *postgres_run_words(struct postgres *pg, struct arena *arena, const char *const *words,
                                 struct error *err) {
    int count = 0, status = 0;
    while (words[count + 1])
        count++;
    if (!pq.sendQueryParams(pg->connection, words[0], count, NULL, words + 1, NULL, NULL, 0)) {
        fail(pg, NULL, err);
        return NULL;
    }
    pq.setSingleRowMode(pg->connection); /* Or all rows would be held twice. */
    struct value *rows = value_list(arena);
    for (PGresult *result; status == 0 && (result = pq.getResult(pg->connection)); pq.clear(result))
        status = take_result(pg, result, rows, err);
    return status < 0 ? NULL : rows;
}

/* `text` starts with a quotation mark. Returns what follows the string. */
static const char *copy_string(struct buf *out, const char *text) {
    do {
        if (*text == '\\' && strncmp(text, "\\u0000", 6) == 0) {
            buf_add_text(out, "\\ufffd");
            text += 6;
        } else {
            size_t len = *text == '\\' ? 2 : 1 + strcspn(text + 1, "\\\"");
            buf_add(out, str_bytes(text, len));
            text += len;
        }
    } while (*text != '"');
    buf_add_char(out, '"');
    return text + 1;
}

/* jsonb would give 1e+20 back as an integer, and one too large to read. */
static const char *copy_number(struct buf *out, const char *text) {
    struct str number = str_bytes(text, strspn(text, "0123456789.e+-"));
    if (memchr(number.data, '+', number.len))
        buf_printf(out, "%.1f", strtod(text, NULL));
    else
        buf_add(out, number);
    return text + number.len;
}

void postgres_add_json(struct buf *out, const struct value *value) {
    CLEANUP(buf_free) struct buf json = {0};
    json_add(&json, value, &(struct json_style){.compact = true});
    for (const char *text = buf_text(&json); *text;) {
        if (*text == '"')
            text = copy_string(out, text);
        else if (isdigit((unsigned char)*text))
            text = copy_number(out, text);
        else
            buf_add_char(out, *text++);
    }
}
