#include "api/call.h"

#include "api/body.h"
#include "base/json.h"
#include "conf/yaml.h"

#include <errno.h>

const char *api_header(const struct api_call *call, const char *name) {
    return value_get_text(call->headers, name, NULL);
}

void api_note_warning(void *data, const char *text) {
    struct api_call *call = data;
    size_t skipped = str_starts_with(str_of(text), STR("warning: ")) ? strlen("warning: ") : 0;
    value_append(call->warnings, value_text(call->arena, text + skipped));
}

int api_reply_bytes(struct api_call *call, const char *content_type, struct str bytes) {
    value_set_text(call->reply_headers, "Content-Type", content_type);
    call->reply.len = 0;
    buf_add(&call->reply, bytes);
    return 0;
}

int api_reply(struct api_call *call, const struct value *value) {
    if (!value)
        return -1;
    bool in_yaml = body_prefers_yaml(api_header(call, "accept") ?: "");
    api_reply_bytes(call, in_yaml ? "application/x-yaml" : "application/json", STR(""));
    if (in_yaml)
        yaml_add(&call->reply, value, &(struct yaml_style){.sort_keys = true});
    else
        json_add(&call->reply, value, &(struct json_style){.ensure_ascii = true});
    return 0;
}

int api_return(struct api_call *call, struct value *value) {
    return value ? api_return_with(call, value, value_map(call->arena)) : -1;
}

int api_return_with(struct api_call *call, struct value *value, struct value *reply) {
    value_set(reply, "return", value);
    if (call->warnings->list.len)
        value_set(reply, "warnings", call->warnings);
    return api_reply(call, reply);
}

bool api_was_denied(const struct api_call *call) {
    return strstr(call->err.text, "permission denied: ");
}

static int status_of_error(const struct api_call *call) {
    if (call->err.code == ECONNREFUSED || call->err.code == ECONNRESET)
        return STATUS_UNAVAILABLE;
    return api_was_denied(call) ? STATUS_FORBIDDEN : STATUS_BAD_REQUEST;
}

void api_reply_error(struct api_call *call) {
    if (call->status < STATUS_BAD_REQUEST)
        call->status = status_of_error(call);
    struct value *reply = value_map(call->arena);
    value_set_int(reply, "status", call->status);
    value_set_text(reply, "return", call->err.text);
    api_reply(call, reply);
}
