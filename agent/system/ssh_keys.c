#include "agent/system/ssh_keys.h"

#include "agent/fs/source.h"
#include "agent/system/texts.h"
#include "base/utf8.h"

#include <ctype.h>

const struct arg_spec ssh_key_details_spec[] = {
    ARG(struct ssh_key_args, enc, ARG_TEXT, "The key's type. By default the one that it states."),
    ARG(struct ssh_key_args, comment, ARG_TEXT, "The comment after the key.", .fallback = ""),
    ARG(struct ssh_key_args, options, ARG_TEXTS, "Options for sshd, such as no-pty."),
    ARG(struct ssh_key_args, config, ARG_TEXT,
        "The file, from the home folder unless absolute. %u is the user, and %h their home.",
        .fallback = ".ssh/authorized_keys"),
    ARG_IGNORE("fingerprint_hash_type"),
    ARG_IGNORE("saltenv"),
    {0},
};

static bool is_key_type(struct str word) {
    return str_starts_with(word, STR("ssh-")) || str_starts_with(word, STR("ecdsa-")) ||
           str_starts_with(word, STR("sk-")) || str_starts_with(word, STR("rsa-sha2-"));
}

/* The options end at the first space outside quotes. */
static struct str take_options(struct str *rest) {
    size_t len = 0;
    for (bool quoted = false;
         len < rest->len && (quoted || !isspace((unsigned char)rest->data[len])); len++) {
        if (rest->data[len] == '\\' && len + 1 < rest->len && rest->data[len + 1] == '"')
            len++;
        else if (rest->data[len] == '"')
            quoted = !quoted;
    }
    struct str options = str_slice(*rest, 0, len);
    *rest = str_slice(*rest, len, rest->len);
    return options;
}

static bool parse_line(struct arena *arena, struct str line, struct ssh_key *key) {
    line = str_trim(line);
    if (str_starts_with(line, STR("#")))
        return false;
    struct str options = is_key_type(line) ? STR("") : take_options(&line), type, blob;
    if (!texts_next_word(&line, &type) || !is_key_type(type) || !texts_next_word(&line, &blob))
        return false;
    *key = (struct ssh_key){arena_str(arena, options).data, arena_str(arena, type).data,
                            arena_str(arena, blob).data, arena_str(arena, str_trim(line)).data};
    return true;
}

static bool read_key(const struct ssh_keys *keys, size_t index, struct ssh_key *key) {
    const struct value *line = keys->file.lines->list.items[index];
    return line->type == VALUE_STR && parse_line(keys->ctx->arena, line->str, key);
}

/* `data` is NULL unless the text is base64. */
static struct str decode(struct arena *arena, const char *blob) {
    size_t len = strlen(blob);
    unsigned char *bytes = arena_alloc(arena, len + 1);
    if (!len || sodium_base642bin(bytes, len, blob, len, NULL, &len, NULL,
                                  sodium_base64_VARIANT_ORIGINAL) != 0)
        return (struct str){0};
    return str_bytes(bytes, len);
}

/* A key starts with the name of its type, after that name's length in four bytes. */
static const char *stated_type(struct arena *arena, struct str bytes) {
    size_t len = bytes.len > 4 ? (unsigned char)bytes.data[3] : 0;
    struct str type = len && len <= bytes.len - 4 ? str_slice(bytes, 4, 4 + len) : STR("");
    return is_key_type(type) ? arena_str(arena, type).data : "ssh-rsa";
}

static const char *full_type(const char *enc) {
    static const char *const names[][2] = {
        {"r", "ssh-rsa"},
        {"rsa", "ssh-rsa"},
        {"d", "ssh-dss"},
        {"dsa", "ssh-dss"},
        {"dss", "ssh-dss"},
        {"e", "ecdsa-sha2-nistp256"},
        {"ecdsa", "ecdsa-sha2-nistp256"},
        {"ed25519", "ssh-ed25519"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(enc, names[i][0]) == 0)
            return names[i][1];
    return enc;
}

static bool same_key(const struct ssh_key *a, const struct ssh_key *b) {
    return !strcmp(a->blob, b->blob) && !strcmp(a->type, b->type) &&
           !strcmp(a->options, b->options) && !strcmp(a->comment, b->comment);
}

/* NULL if the line would not read back as this one key. */
static struct value *format_key(struct arena *arena, const struct ssh_key *key, struct error *err) {
    struct value *line =
        value_printf(arena, "%s%s%s %s%s%s", key->options, *key->options ? " " : "", key->type,
                     key->blob, *key->comment ? " " : "", key->comment);
    struct ssh_key read_back;
    if (!decode(arena, key->blob).data)
        error_format(err, 0, "'%.40s' is not a public key in base64", key->blob);
    else if (!is_key_type(str_of(key->type)))
        error_format(err, 0, "'%s' is not a type of SSH key", key->type);
    else if (strpbrk(line->str.data, "\r\n") || !parse_line(arena, line->str, &read_back) ||
             !same_key(key, &read_back))
        error_format(err, 0,
                     "the key's options or comment hold a line break, an open quote or "
                     "an unquoted space");
    else
        return line;
    return NULL;
}

static int edit_key(struct ssh_keys *keys, const struct ssh_key *key, bool present,
                    struct error *err) {
    struct arena *arena = keys->ctx->arena;
    struct value *lines = keys->file.lines;
    struct value *wanted = present ? format_key(arena, key, err) : value_null(arena);
    if (!wanted)
        return -1;
    int change = present ? SSH_KEY_ADDED : SSH_KEY_UNCHANGED;
    for (size_t i = 0; i < lines->list.len; i++) {
        struct ssh_key old;
        if (!value_is(lines->list.items[i], VALUE_STR) ||
            !strstr(lines->list.items[i]->str.data, key->blob) || !read_key(keys, i, &old) ||
            strcmp(old.blob, key->blob) != 0)
            continue;
        change = change == SSH_KEY_ADDED ? SSH_KEY_UNCHANGED : change;
        if (!present || !same_key(&old, key)) {
            lines->list.items[i] = wanted;
            change = present ? SSH_KEY_REPLACED : SSH_KEY_REMOVED;
        }
    }
    if (change == SSH_KEY_ADDED)
        value_append(lines, wanted);
    keys->edited = keys->edited || change != SSH_KEY_UNCHANGED;
    return change;
}

static const char *joined_options(struct arena *arena, const struct ssh_key_args *args) {
    struct value *options = value_list(arena);
    for (size_t i = 0; i < args->options.len; i++)
        value_append(options, value_text(arena, args->options.items[i]));
    return texts_join(arena, options, ",");
}

/* `text` is a whole line, or a bare key and perhaps a comment. `args` fill in the rest. */
static struct ssh_key complete_key(struct arena *arena, struct str text,
                                   const struct ssh_key_args *args) {
    struct ssh_key key;
    if (!parse_line(arena, text, &key)) {
        struct str blob;
        texts_next_word(&text, &blob);
        key = (struct ssh_key){"", args->enc ? full_type(args->enc) : NULL,
                               arena_str(arena, blob).data, arena_str(arena, str_trim(text)).data};
        key.type = key.type ? key.type : stated_type(arena, decode(arena, key.blob));
    }
    key.options = *key.options ? key.options : joined_options(arena, args);
    if (!*key.comment && args->comment)
        key.comment = arena_str(arena, str_trim(str_of(args->comment))).data;
    return key;
}

const char *ssh_key_blob(struct arena *arena, const char *text) {
    return complete_key(arena, str_of(text), &(struct ssh_key_args){0}).blob;
}

static int edit_from_source(struct ssh_keys *keys, const struct ssh_key_args *args, bool present,
                            struct error *err) {
    struct source source;
    struct str text;
    if (source_named(keys->ctx, args->source, &(struct source_options){.skip_verify = true},
                     &source, err) < 0 ||
        source_text(keys->ctx, &source, NULL, NULL, &text, err) < 0)
        return -1;
    int greatest = -1, number = 1;
    for (struct str rest = utf8_without_bom(text), line; str_next_field(&rest, '\n', &line);
         number++) {
        if (!str_trim(line).len || str_trim(line).data[0] == '#')
            continue;
        struct ssh_key key = complete_key(keys->ctx->arena, line, args);
        int change = edit_key(keys, &key, present, err);
        if (change < 0)
            return error_wrap(err, "%s:%d", source.url, number);
        greatest = change > greatest ? change : greatest;
    }
    return greatest < 0 ? error_set(err, "%s holds no keys", source.url) : greatest;
}

int ssh_keys_edit(struct ssh_keys *keys, const struct ssh_key_args *args, bool present,
                  struct error *err) {
    if (args->source && *args->source)
        return edit_from_source(keys, args, present, err);
    struct ssh_key key = complete_key(keys->ctx->arena, str_of(args->key), args);
    return edit_key(keys, &key, present, err);
}

struct value *ssh_keys_prune(struct ssh_keys *keys, const struct value *kept) {
    struct arena *arena = keys->ctx->arena;
    struct value *removed = value_list(arena);
    struct ssh_key key;
    for (size_t i = 0; i < keys->file.lines->list.len; i++) {
        if (!read_key(keys, i, &key) || value_get(kept, key.blob))
            continue;
        value_append(removed, value_text(arena, key.blob));
        keys->file.lines->list.items[i] = value_null(arena);
        keys->edited = true;
    }
    return removed;
}

static struct value *split_options(struct arena *arena, const char *options) {
    struct value *list = value_list(arena);
    bool quoted = false;
    for (const char *start = options, *c = options; *options; c++) {
        quoted = quoted != (*c == '"' && (c == options || c[-1] != '\\'));
        if (*c && (*c != ',' || quoted))
            continue;
        value_append(list, value_str(arena, str_bytes(start, (size_t)(c - start))));
        if (!*c)
            break;
        start = c + 1;
    }
    return list;
}

static struct value *fingerprint(struct arena *arena, struct str bytes) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)bytes.data, bytes.len);
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < sizeof hash; i++)
        buf_printf(&text, "%s%02x", i ? ":" : "", hash[i]);
    return value_str(arena, buf_str(&text));
}

struct value *ssh_keys_list(const struct ssh_keys *keys) {
    struct arena *arena = keys->ctx->arena;
    struct value *all = value_map(arena);
    struct ssh_key key;
    for (size_t i = 0; i < keys->file.lines->list.len; i++) {
        struct str bytes = read_key(keys, i, &key) ? decode(arena, key.blob) : (struct str){0};
        if (!bytes.data)
            continue;
        struct value *details = value_map(arena);
        value_set_text(details, "enc", key.type);
        value_set_text(details, "comment", key.comment);
        value_set(details, "options", split_options(arena, key.options));
        value_set(details, "fingerprint", fingerprint(arena, bytes));
        value_set(all, key.blob, details);
    }
    return all;
}
