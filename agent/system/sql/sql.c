#include "agent/system/sql/sql.h"

#include "agent/system/texts.h"
#include "base/utf8.h"

#include <ctype.h>

int sql_setting(struct function_context *ctx, const char **field, const char *key,
                struct error *err) {
    if (*field)
        return 0;
    struct value *call = value_list(ctx->arena);
    value_append(call, value_text(ctx->arena, key));
    const struct value *found = function_call(ctx, STR("config.option"), call, NULL, err);
    if (value_truthy(found))
        *field = args_as_str(ctx->arena, found).data;
    return found ? 0 : -1;
}

const char *sql_quote(struct arena *arena, const char *text, char quote, const char *doubled) {
    CLEANUP(buf_free) struct buf out = {0};
    for (; *text; text++)
        buf_repeat(&out, *text, strchr(doubled, *text) ? 2 : 1);
    return arena_printf(arena, "%c%s%c", quote, buf_text(&out), quote);
}

const char *sql_clause(struct arena *arena, const char *prefix, const char *quoted) {
    return quoted ? arena_printf(arena, " %s %s", prefix, quoted) : "";
}

int sql_feed(struct program *client, const char *sql, struct error *err) {
    client->options.input = str_of(sql);
    return utf8_valid(str_of(sql)) ? 0 : error_set(err, "a name or a value is not UTF-8");
}

struct value *sql_privileges(struct arena *arena, struct arg_texts privileges) {
    struct value *list = texts_of_args(arena, privileges);
    for (size_t i = 0; i < list->list.len; i++) {
        const struct value *words = texts_words(arena, list->list.items[i]->str);
        char *text = arena_printf(arena, "%s", texts_join(arena, words, " "));
        for (char *c = text; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        list->list.items[i] = value_text(arena, text);
    }
    return list;
}
