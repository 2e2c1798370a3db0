/* A caller's connection to its master, and the requests that have short replies. Blocking. */
#pragma once
#include "router/client.h"

/* What a command adds to a session. Any member may be zero. */
struct session_owner {
    void *context;
    void (*warn)(void *context, const char *text); /* If NULL, warnings are logged. */
    void (*idle)(void *context);                   /* Called before a wait for the master. */
    bool lends_signals; /* A job may catch the process's signals: see job_publish. */
};

/* Whatever takes a session allocates in its arena, and fails by filling its error. It must stay in
 * place until that arena is freed, which closes the connection. One thread may use it at a time. */
struct session {
    struct arena *arena;
    const struct conf *conf;
    struct error *err;
    int64_t timeout_ms; /* The window of jobs that state none. */
    /* Whom every request is made for, or NULL for this process: see `as` in docs/local-api.md. */
    struct value *as;
    const char *sudo_user; /* Who is behind this process, or NULL. */
    const char *cause;     /* The reactions that led to its requests, or NULL. */
    struct session_owner owner;
    struct client *client; /* Set by master_connect. */
};

static inline struct session session_of(struct arena *arena, const struct conf *conf,
                                        struct error *err) {
    return (struct session){
        .arena = arena, .conf = conf, .err = err, .timeout_ms = conf->timeout_ms};
}

void session_warn(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets `session->client`, in place of any earlier connection. */
int master_connect(struct session *session, enum client_reach reach);
/* For when a reply is left unread. */
void master_disconnect(struct session *session);
struct value *master_request(struct session *session, const char *op);
/* Gives the list of the reply's items, in the session's arena, or NULL. */
struct value *master_call(struct session *session, const struct value *request);
/* The same for a reply that is a single item of this type. */
struct value *master_call_one(struct session *session, const struct value *request,
                              enum value_type type);
/* Passes on the `warnings` of a reply. */
void master_warnings(struct session *session, const struct value *reply);

struct items {
    struct value **at;
    size_t len;
};

/* The items of a list; none for NULL or for any other value. */
static inline struct items items_of(const struct value *list) {
    return value_is(list, VALUE_LIST) ? (struct items){list->list.items, list->list.len}
                                      : (struct items){0};
}

static inline bool flag_of(const struct value *map, const char *key) {
    return value_truthy(value_get(map, key));
}

/* A relay's address is its name and a slash. */
static inline struct str relay_name_of(struct str address) {
    return str_slice(address, 0, address.len - str_ends_with(address, STR("/")));
}

/* Orders a list of strings by their bytes. */
void sort_names(struct value *list);
