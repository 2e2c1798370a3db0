#include "api/body.h"

#include "base/base64.h"
#include "base/json.h"
#include "conf/yaml.h"
#include "ops/argument.h"

#include <errno.h>
#include <event2/http.h>
#include <stdlib.h>
#include <strings.h>

struct str body_decode(struct arena *arena, struct str text, bool plus_is_space) {
    size_t len = 0;
    CLEANUP(freep)
    char *decoded = evhttp_uridecode(arena_str(arena, text).data, plus_is_space, &len);
    return arena_str(arena, str_bytes(decoded ?: "", len));
}

static void add_field(struct arena *arena, struct value *map, struct str name, struct str text) {
    struct value *key = value_str(arena, body_decode(arena, name, true));
    struct value *value = value_str(arena, body_decode(arena, text, true));
    struct value *earlier = value_find(map, key);
    if (value_is(earlier, VALUE_STR)) {
        struct value *list = value_list(arena);
        value_append(list, earlier);
        value_put(map, key, earlier = list);
    }
    if (earlier)
        value_append(earlier, value);
    else
        value_put(map, key, value);
}

struct value *body_parse_query(struct arena *arena, struct str text) {
    struct value *map = value_map(arena);
    for (struct str field, name; str_next_field(&text, '&', &field);)
        if (str_next_field(&field, '=', &name))
            add_field(arena, map, name, field);
    return map;
}

/* A form has only text, so its arguments are typed as those of a command are. */
static struct value *parse_form(struct arena *arena, struct str text) {
    struct value *form = body_parse_query(arena, text);
    struct value *arg = value_get(form, "arg");
    const char *kwarg = value_get_text(form, "kwarg", NULL);
    if (kwarg)
        value_set(form, "kwarg", argument_type(arena, kwarg));
    if (value_is(arg, VALUE_STR)) {
        struct value *list = value_list(arena);
        value_append(list, arg);
        value_set(form, "arg", arg = list);
    }
    for (size_t i = 0; arg && i < arg->list.len; i++)
        arg->list.items[i] = argument_type(arena, arg->list.items[i]->str.data);
    return form;
}

static bool is_word(struct str text, const char *word) {
    return text.len == strlen(word) && strncasecmp(text.data, word, text.len) == 0;
}

/* Takes "type/subtype" from the front, and leaves its parameters. */
static struct str take_media_type(struct str *rest) {
    struct str type = STR("");
    str_next_field(rest, ';', &type);
    return str_trim(type);
}

static bool is_yaml(struct str type) {
    return is_word(type, "application/x-yaml") || is_word(type, "application/yaml") ||
           is_word(type, "text/yaml");
}

struct value *body_parse(struct arena *arena, const char *content_type, struct str bytes,
                         struct error *err) {
    struct str rest = str_of(content_type), type = take_media_type(&rest);
    if (!bytes.len)
        return value_null(arena);
    if (is_word(type, "application/json"))
        return json_parse(arena, bytes, err);
    if (is_yaml(type))
        return yaml_load_untrusted(arena, bytes, "YAML", err);
    if (is_word(type, "application/x-www-form-urlencoded"))
        return parse_form(arena, bytes);
    if (is_word(type, "text/plain"))
        return json_parse(arena, bytes, err) ?: value_str(arena, bytes);
    error_format(err, ENOTSUP, "its Content-Type must be that of JSON, YAML, a form or plain text");
    return NULL;
}

/* `parameters` lies in a terminated string. */
static double quality_of(struct str parameters) {
    for (struct str parameter; str_next_field(&parameters, ';', &parameter);)
        if (str_starts_with(parameter = str_trim(parameter), STR("q=")))
            return strtod(parameter.data + strlen("q="), NULL);
    return 1;
}

bool body_prefers_yaml(const char *accept) {
    double best = 0;
    bool yaml = false;
    for (struct str rest = str_of(accept), item; str_next_field(&rest, ',', &item);) {
        struct str type = take_media_type(&item);
        if ((is_yaml(type) || is_word(type, "application/json")) && quality_of(item) > best) {
            best = quality_of(item);
            yaml = is_yaml(type);
        }
    }
    return yaml;
}

const char *body_cookie(struct arena *arena, const char *header, const char *name) {
    for (struct str rest = str_of(header), cookie, key; str_next_field(&rest, ';', &cookie);)
        if (str_next_field(&cookie, '=', &key) && str_is(str_trim(key), name))
            return arena_str(arena, str_trim(cookie)).data;
    return NULL;
}

struct value *body_basic_credentials(struct arena *arena, const char *header) {
    CLEANUP(buf_free) struct buf decoded = {0};
    struct str rest = str_of(header), scheme, user;
    if (!str_next_field(&rest, ' ', &scheme) || !is_word(scheme, "basic") ||
        !base64_decode(&decoded, rest))
        return NULL;
    rest = buf_str(&decoded);
    if (!str_next_field(&rest, ':', &user))
        return NULL;
    struct value *credentials = value_map(arena);
    value_set_str(credentials, "username", user);
    value_set_str(credentials, "password", rest);
    return credentials;
}
