/* Filters for text: paths, comments, encodings, digests, sizes and dates. */
#include "base/digest.h"
#include "base/expand.h"
#include "base/password.h"
#include "base/tree_path.h"
#include "render/jinja/number.h"
#include "render/jinja/text.h"
#include "render/playbook/reuse.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define UUID_SPACE "361E6D51-FAEC-444A-9079-341386DA8E2E"

enum {
    MAX_DATE_BYTES = 1024,
};

static const char *path_of(struct render *r, const struct value *value) {
    return jinja_need_str(r, value).data;
}

static struct value *run_basename(struct render *r, const struct call *c) {
    return value_text(r->arena, tree_basename(path_of(r, c->self)));
}

static struct value *run_path(struct render *r, const struct call *c) {
    static const char *(*const changes[])(struct arena *, const char *) = {
        tree_dirname, tree_normalize, tree_resolve, tree_expand_home, expand_variables};
    return value_text(r->arena, changes[c->variant](r->arena, path_of(r, c->self)));
}

static struct value *run_path_join(struct render *r, const struct call *c) {
    if (c->self->type == VALUE_STR)
        return c->self;
    const struct value *parts = jinja_items(r, c->self);
    const char *path = "";
    for (size_t i = 0; i < parts->list.len; i++) {
        jinja_spend(r, WORK_PER_STEP + strlen(path));
        path = tree_join(r->arena, path, path_of(r, parts->list.items[i]));
    }
    return value_text(r->arena, path);
}

static struct value *run_splitext(struct render *r, const struct call *c) {
    struct str path = jinja_need_str(r, c->self);
    const char *name = tree_basename(path.data), *dot = strrchr(name + strspn(name, "."), '.');
    size_t cut = dot ? (size_t)(dot - path.data) : path.len;
    return jinja_pair(r, jinja_string(r, str_slice(path, 0, cut)),
                      jinja_string(r, str_slice(path, cut, path.len)));
}

/* Starts and ends with a slash. */
static const char *as_folder(struct render *r, const char *path) {
    path = tree_join(r->arena, tree_resolve(r->arena, "."), path);
    return tree_join(r->arena, tree_normalize(r->arena, path), "");
}

static struct value *run_relpath(struct render *r, const struct call *c) {
    const char *to = as_folder(r, path_of(r, c->self));
    const char *from = as_folder(r, jinja_str_or(r, c->arg[0], ".").data);
    size_t shared = 0, start = r->out.len;
    for (size_t i = 0; to[i] && to[i] == from[i]; i++)
        shared = to[i] == '/' ? i + 1 : shared;
    for (const char *at = from + shared; *at; at++)
        jinja_emit(r, *at == '/' ? STR("../") : STR(""));
    jinja_emit(r, str_of(to + shared));
    const char *steps = jinja_take(r, start)->str.data;
    return value_text(r->arena, *steps ? tree_trim_slashes(r->arena, steps) : ".");
}

static struct value *run_split(struct render *r, const struct call *c) {
    jinja_need_str(r, c->self);
    return jinja_invoke(r, jinja_find_builtin(jinja_str_methods, STR("split")), c->self, &c->rest);
}

static struct value *run_quote(struct render *r, const struct call *c) {
    struct value *text = c->self->type == VALUE_NULL ? c->self : jinja_to_string(r, c->self);
    return playbook_reuse(r, jinja_salt_text_filters, "quote", text, NULL);
}

static const struct comment_style {
    const char *name, *beginning, *decoration, *end;
} comment_styles[] = {{"plain", "", "# ", ""},
                      {"erlang", "", "% ", ""},
                      {"c", "", "// ", ""},
                      {"cblock", "/*", " * ", " */"},
                      {"xml", "<!--", " - ", "-->"}};

static const struct comment_style *find_style(struct render *r, struct str name) {
    for (size_t i = 0; i < COUNT_OF(comment_styles); i++)
        if (str_is(name, comment_styles[i].name))
            return &comment_styles[i];
    jinja_fail(r, "there is no style '%s'", name.data);
}

static void emit_both(struct render *r, struct str first, struct str second, int64_t count) {
    for (; count > 0; count--) {
        jinja_spend(r, WORK_PER_STEP);
        jinja_emit(r, first);
        jinja_emit(r, second);
    }
}

static struct value *run_comment(struct render *r, const struct call *c) {
    const struct comment_style *style = find_style(r, jinja_str_or(r, c->arg[0], "plain"));
    struct str mark = jinja_str_or(r, playbook_keyword(c, "decoration"), style->decoration);
    const char *bare = arena_str(r->arena, jinja_strip_right(mark)).data;
    struct str newline = jinja_str_or(r, playbook_keyword(c, "newline"), "\n");
    struct str beginning = jinja_str_or(r, playbook_keyword(c, "beginning"), style->beginning);
    struct str prefix = jinja_str_or(r, playbook_keyword(c, "prefix"), bare);
    struct str end = jinja_str_or(r, playbook_keyword(c, "end"), style->end);
    struct str rest = jinja_text(r, c->self);
    size_t start = r->out.len;
    emit_both(r, beginning, newline, beginning.len > 0);
    emit_both(r, str_equal(prefix, newline) ? STR("") : prefix, newline,
              prefix.len ? jinja_int_or(r, playbook_keyword(c, "prefix_count"), 1) : 0);
    for (ptrdiff_t at; newline.len && (at = str_find(rest, newline)) >= 0;) {
        size_t next = (size_t)at + newline.len;
        emit_both(r, at ? mark : str_of(bare), str_slice(rest, 0, next), 1);
        rest = str_slice(rest, next, rest.len);
    }
    emit_both(r, mark, rest, 1);
    emit_both(r, newline, jinja_str_or(r, playbook_keyword(c, "postfix"), bare),
              jinja_int_or(r, playbook_keyword(c, "postfix_count"), 1));
    emit_both(r, newline, end, end.len > 0);
    return jinja_take(r, start);
}

static struct value *run_base64(struct render *r, const struct call *c) {
    if (!str_is(jinja_str_or(r, c->arg[0], "utf-8"), "utf-8"))
        jinja_fail(r, "the only encoding is utf-8");
    return playbook_reuse(r, jinja_digest_filters, c->variant ? "base64_encode" : "base64_decode",
                          jinja_to_string(r, c->self), NULL);
}

static struct value *digest_of(struct render *r, struct str name, struct str data) {
    enum digest_type type;
    char hex[DIGEST_HEX_SIZE];
    jinja_spend(r, 8 * WORK_PER_STEP + data.len);
    if (digest_type_named(name, &type, r->err) < 0 || digest_str(type, data, hex, r->err) < 0)
        jinja_rethrow(r);
    return value_text(r->arena, hex);
}

static struct value *run_hash(struct render *r, const struct call *c) {
    return digest_of(r, jinja_str_or(r, c->arg[0], c->variant ? "md5" : "sha1"),
                     jinja_text(r, c->self));
}

static struct value *run_to_uuid(struct render *r, const struct call *c) {
    struct str space = jinja_str_or(r, c->arg[0], UUID_SPACE), name = jinja_text(r, c->self);
    unsigned char bytes[16];
    size_t len, start = r->out.len;
    if (sodium_hex2bin(bytes, sizeof bytes, space.data, space.len, "-", &len, NULL) < 0 ||
        len != sizeof bytes)
        jinja_fail(r, "the namespace '%s' is no UUID", space.data);
    emit_both(r, str_bytes(bytes, len), name, 1);
    return jinja_uuid_of(r, jinja_take(r, start)->str);
}

struct value *playbook_hash_password(struct render *r, const char *password, struct str method,
                                     struct value *salt, struct value *rounds) {
    method.len -= str_ends_with(method, STR("_crypt")) ? strlen("_crypt") : 0;
    const char *id = str_is(method, "sha512")   ? "6"
                     : str_is(method, "sha256") ? "5"
                     : str_is(method, "md5")    ? "1"
                                                : NULL;
    if (!id)
        jinja_fail(r, "the method must be sha512, sha256 or md5");
    unsigned char random[8];
    char fresh[2 * sizeof random + 1];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(fresh, sizeof fresh, random, sizeof random);
    const char *seasoning = jinja_truth(r, salt) ? jinja_text(r, salt).data : fresh;
    for (const char *at = seasoning; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("./", *at))
            jinja_fail(r, "a salt holds only letters, digits, dots and slashes");
    long long count = jinja_int_or(r, rounds, 0);
    const char *cost = count ? arena_printf(r->arena, "rounds=%lld$", count) : "";
    const char *setting = arena_printf(r->arena, "$%s$%s%s", id, cost, seasoning);
    const char *hash = password_hash(r->arena, password, setting, r->err);
    return playbook_checked(r, hash ? value_text(r->arena, hash) : NULL);
}

static struct value *run_password_hash(struct render *r, const struct call *c) {
    return playbook_hash_password(r, jinja_text(r, c->self).data,
                                  jinja_str_or(r, c->arg[0], "sha512"), c->arg[1], c->arg[3]);
}

static struct value *run_urldecode(struct render *r, const struct call *c) {
    struct str text = jinja_need_str(r, c->self);
    size_t start = r->out.len;
    for (const char *at = text.data; at < text.data + text.len; at++) {
        bool escape =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        int byte = escape ? 16 * jinja_digit(at[1]) + jinja_digit(at[2]) : *at == '+' ? ' ' : *at;
        buf_add_char(&r->out, (char)byte);
        at += escape ? 2 : 0;
    }
    return jinja_take(r, start);
}

static const char size_letters[] = "BKMGTPEZY";

static int size_power(struct render *r, char letter) {
    const char *found = strchr(size_letters, letter ? toupper((unsigned char)letter) : 'B');
    if (!found)
        jinja_fail(r, "a unit starts with one of %s", size_letters);
    return (int)(found - size_letters);
}

static struct value *run_human_readable(struct render *r, const struct call *c) {
    double size = jinja_need_real(r, c->self);
    bool bits = jinja_truth(r, c->arg[0]);
    int power = size_power(r, *jinja_str_or(r, c->arg[1], "").data);
    while (jinja_is_absent(c->arg[1]) && size_letters[power + 1] && size >= ldexp(1024, 10 * power))
        power++;
    size = ldexp(size, -10 * power);
    if (!power)
        return value_printf(r->arena, "%.2f %s", size, bits ? "bits" : "Bytes");
    return value_printf(r->arena, "%.2f %c%c", size, size_letters[power], bits ? 'b' : 'B');
}

static struct value *run_human_to_bytes(struct render *r, const struct call *c) {
    const char *text = jinja_text(r, c->self).data;
    char *unit;
    double number = strtod(text, &unit);
    if (unit == text)
        jinja_fail(r, "'%s' is no size", text);
    unit += strspn(unit, " ");
    int power = size_power(r, *(*unit ? unit : jinja_str_or(r, c->arg[0], "").data));
    return jinja_int(r, jinja_truncate(r, rint(ldexp(number, 10 * power))));
}

static struct value *run_strftime(struct render *r, const struct call *c) {
    time_t when = time(NULL);
    if (!jinja_is_absent(c->arg[0]))
        when = jinja_truncate(r, strtod(jinja_text(r, c->arg[0]).data, NULL));
    struct tm parts;
    char text[MAX_DATE_BYTES];
    if (!(jinja_truth(r, c->arg[1]) ? gmtime_r : localtime_r)(&when, &parts))
        jinja_fail(r, "the time is out of range");
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    size_t len = strftime(text, sizeof text, jinja_need_str(r, c->self).data, &parts);
#pragma GCC diagnostic pop
    return jinja_string(r, str_bytes(text, len));
}

const struct builtin playbook_text_filters[] = {
    {"b64decode", run_base64, {"encoding"}, .variant = false},
    {"b64encode", run_base64, {"encoding"}, .variant = true},
    {"basename", .run = run_basename},
    {"checksum", .run = run_hash},
    {"comment", run_comment, {"style"}, .variadic = true},
    {"dirname", run_path, .variant = 0},
    {"expanduser", run_path, .variant = 3},
    {"expandvars", run_path, .variant = 4},
    {"hash", run_hash, .parameters = {"hashtype"}},
    {"human_readable", run_human_readable, .parameters = {"isbits", "unit"}},
    {"human_to_bytes", run_human_to_bytes, .parameters = {"default_unit", "isbits"}},
    {"md5", run_hash, .variant = true},
    {"normpath", run_path, .variant = 1},
    {"password_hash", run_password_hash, .parameters = {"hashtype", "salt", "salt_size", "rounds"}},
    {"path_join", .run = run_path_join},
    {"quote", .run = run_quote},
    {"realpath", run_path, .variant = 2},
    {"relpath", run_relpath, .parameters = {"start"}},
    {"sha1", .run = run_hash},
    {"split", run_split, .variadic = true},
    {"splitext", .run = run_splitext},
    {"strftime", run_strftime, .parameters = {"second", "utc"}},
    {"to_uuid", run_to_uuid, .parameters = {"namespace"}},
    {"urldecode", .run = run_urldecode},
    {0},
};
