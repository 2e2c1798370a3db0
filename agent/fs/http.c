#include "agent/fs/http.h"

#include "agent/system/texts.h"

#include <ctype.h>

#define MAX_BODY_BYTES ((size_t)100 << 20)

void http_answer_free(struct http_answer *answer) {
    buf_free(&answer->body);
}

static size_t take_body(char *bytes, UNUSED size_t one, size_t len, void *data) {
    struct http_answer *answer = data;
    if (answer->body.len + len > MAX_BODY_BYTES)
        return 0;
    buf_add(&answer->body, str_bytes(bytes, len));
    return len;
}

/* As in Content-Type, whatever case the server or the protocol's version chose. */
static struct value *header_name(struct arena *arena, struct str name) {
    char *text = arena_printf(arena, "%.*s", STR_ARG(name));
    for (char *c = text; *c; c++)
        *c = (char)(c == text || c[-1] == '-' ? toupper : tolower)((unsigned char)*c);
    return value_text(arena, text);
}

static size_t take_header(char *bytes, UNUSED size_t one, size_t len, void *data) {
    struct http_answer *answer = data;
    struct arena *arena = answer->headers->map.arena;
    struct str line = str_trim(str_bytes(bytes, len)), name;
    if (str_starts_with(line, STR("HTTP/"))) { /* The answer after a redirect starts afresh. */
        texts_next_word(&line, &name);
        texts_next_word(&line, &name);
        answer->reason = arena_str(arena, str_trim(line)).data;
        answer->headers = value_map(arena);
    } else if (str_next_field(&line, ':', &name)) {
        value_put(answer->headers, header_name(arena, name), value_str(arena, str_trim(line)));
    }
    return len;
}

void http_add_escaped(struct buf *out, struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.data[i];
        buf_printf(out, isalnum(c) || (c && strchr("-._~", c)) ? "%c" : "%%%02X", c);
    }
}

struct str http_form(struct arena *arena, const struct value *fields) {
    CLEANUP(buf_free) struct buf form = {0};
    for (size_t i = 0; i < fields->map.len; i++) {
        buf_add_text(&form, i ? "&" : "");
        http_add_escaped(&form, args_as_str(arena, fields->map.entries[i].key));
        buf_add_char(&form, '=');
        http_add_escaped(&form, args_as_str(arena, fields->map.entries[i].value));
    }
    return arena_str(arena, buf_str(&form));
}

/* libcurl only reads the list, so it can live in the arena. */
int http_add_header(struct arena *arena, struct curl_slist **list, const char *line,
                    struct error *err) {
    if (strpbrk(line, "\r\n"))
        return error_set(err, "a header cannot hold a line break");
    while (*list)
        list = &(*list)->next;
    *list = arena_alloc(arena, sizeof **list);
    (*list)->data = arena_printf(arena, "%s", line);
    return 0;
}

int http_perform(CURL *handle, struct http_answer *answer, struct error *err) {
    libcurl.set(handle, CURLOPT_ERRORBUFFER, answer->failure);
    libcurl.set(handle, CURLOPT_WRITEFUNCTION, take_body);
    libcurl.set(handle, CURLOPT_WRITEDATA, answer);
    libcurl.set(handle, CURLOPT_HEADERFUNCTION, take_header);
    libcurl.set(handle, CURLOPT_HEADERDATA, answer);
    CURLcode code = libcurl.perform(handle);
    libcurl.get(handle, CURLINFO_RESPONSE_CODE, &answer->status);
    libcurl.set(handle, CURLOPT_ERRORBUFFER, NULL);
    if (code == CURLE_WRITE_ERROR)
        return error_set(err, "the answer is over %zu MiB", MAX_BODY_BYTES >> 20);
    if (code == CURLE_OK || !*answer->failure)
        snprintf(answer->failure, sizeof answer->failure, "%s", code ? libcurl.explain(code) : "");
    return 0;
}
