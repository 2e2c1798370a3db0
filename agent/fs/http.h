/* A request whose answer is held in memory, and the parts that requests are built from. */
#pragma once
#include "agent/fs/libcurl.h"
#include "base/buf.h"
#include "base/value.h"

/* Set `headers` to an empty map, and zero the rest. */
struct http_answer {
    struct buf body;
    struct value *headers;
    const char *reason;
    long status;
    char failure[CURL_ERROR_SIZE];
};

void http_answer_free(struct http_answer *answer); /* Suits CLEANUP. */
/* A server that cannot be reached is no error here: `answer->failure` says why. */
int http_perform(CURL *handle, struct http_answer *answer, struct error *err);

/* Appends `text` as one segment of a path, or one value of a query. */
void http_add_escaped(struct buf *out, struct str text);
/* The map `fields` as a query, or as the body of a form. */
struct str http_form(struct arena *arena, const struct value *fields);
int http_add_header(struct arena *arena, struct curl_slist **list, const char *line,
                    struct error *err);
