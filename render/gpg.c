#include "render/gpg.h"

#include "base/process.h"

#define OPENING STR("-----BEGIN PGP MESSAGE-----")
#define CLOSING STR("-----END PGP MESSAGE-----")

enum {
    TIMEOUT_MS = 60 * 1000,
    PLAIN_MAX_BYTES = 64 << 20,
};

struct decryption {
    struct arena *arena;
    const char *keydir;
    struct value *known; /* Plain texts by message. */
    struct error *err;
};

/* A message on one line, as a command line takes it, has a backslash and an n for each break. */
static struct str with_line_breaks(struct arena *arena, struct str message) {
    CLEANUP(buf_free) struct buf text = {0};
    for (ptrdiff_t at; (at = str_find(message, STR("\\n"))) >= 0;) {
        buf_printf(&text, "%.*s\n", (int)at, message.data);
        message = str_slice(message, (size_t)at + 2, message.len);
    }
    buf_printf(&text, "%.*s\n", STR_ARG(message));
    return arena_str(arena, buf_str(&text));
}

static struct str last_line(struct str text) {
    struct str line = STR("");
    for (text = str_trim(text); str_next_field(&text, '\n', &line);)
        continue;
    return line;
}

static const struct value *decrypt(struct decryption *d, struct str message) {
    struct value *plain = value_find_str(d->known, message);
    if (plain)
        return plain;
    const char *argv[] = {"gpg", "--homedir", d->keydir, "--batch", "--no-tty", "--decrypt", NULL};
    struct process_spec spec = {argv, .input = with_line_breaks(d->arena, message),
                                .max_bytes = PLAIN_MAX_BYTES, .timeout_ms = TIMEOUT_MS};
    CLEANUP(process_result_free) struct process_result result = {0};
    if (process_run(&spec, &result, d->err) < 0)
        return NULL;
    if (result.status != 0 || result.truncated) {
        struct str cause = result.truncated   ? STR("it is too large")
                           : result.timed_out ? STR("gpg did not end")
                                              : last_line(buf_str(&result.err));
        error_format(d->err, 0, "a message cannot be decrypted with the keys in %s: %.*s",
                     d->keydir, STR_ARG(cause));
        return NULL;
    }
    plain = value_str(d->arena, buf_str(&result.out));
    value_put(d->known, value_str(d->arena, message), plain);
    return plain;
}

/* As in Salt, the line break that follows a message in a YAML block goes with it. */
static int decrypt_text(struct decryption *d, struct value **value) {
    struct str rest = (*value)->str;
    CLEANUP(buf_free) struct buf text = {0};
    for (ptrdiff_t start; (start = str_find(rest, OPENING)) >= 0;) {
        buf_add(&text, str_slice(rest, 0, (size_t)start));
        rest = str_slice(rest, (size_t)start, rest.len);
        ptrdiff_t end = str_find(rest, CLOSING);
        if (end < 0)
            return error_set(d->err, "a PGP message has no end");
        size_t len = (size_t)end + CLOSING.len;
        const struct value *plain = decrypt(d, str_slice(rest, 0, len));
        if (!plain)
            return -1;
        buf_add(&text, plain->str);
        rest = str_slice(rest, len, rest.len);
    }
    if (rest.len == (*value)->str.len)
        return 0;
    buf_add(&text, rest);
    while (text.len && text.data[text.len - 1] == '\n')
        text.len--;
    *value = value_str(d->arena, buf_str(&text));
    return 0;
}

/* What a parser made has no cycles, and a bounded depth. */
static int decrypt_within(struct decryption *d, struct value **slot) {
    struct value *value = *slot;
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        if (decrypt_within(d, &value->list.items[i]) < 0)
            return -1;
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++)
        if (decrypt_within(d, &value->map.entries[i].value) < 0)
            return -1;
    return value->type == VALUE_STR ? decrypt_text(d, slot) : 0;
}

int gpg_decrypt_all(struct arena *arena, const struct value *settings, struct value **value,
                    struct error *err) {
    const char *usual =
        arena_printf(arena, "%s/gpgkeys", value_get_text(settings, "config_dir", "/etc/salt"));
    struct decryption d = {arena, value_get_text(settings, "gpg_keydir", usual), value_map(arena),
                           err};
    return decrypt_within(&d, value);
}
