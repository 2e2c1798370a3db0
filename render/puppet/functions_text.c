/* The functions on strings, Puppet's own and those of its standard library. */
#include "render/puppet/compiler.h"

#include "base/digest.h"
#include "base/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MAX_WIDTH = 100000
};

static struct value *recast_text(struct pp_compiler *c, const struct pp_call *call,
                                 struct str text) {
    struct str inner = str_trim(text);
    size_t start = inner.len ? (size_t)(inner.data - text.data) : text.len;
    if (pp_calls(call, "strip") || pp_calls(call, "lstrip") || pp_calls(call, "rstrip"))
        return value_str(c->arena,
                         str_slice(text, pp_calls(call, "rstrip") && inner.len ? 0 : start,
                                   pp_calls(call, "lstrip") ? text.len : start + inner.len));
    if (pp_calls(call, "chomp")) {
        text.len -= str_ends_with(text, STR("\n"));
        return value_str(c->arena, str_slice(text, 0, text.len - str_ends_with(text, STR("\r"))));
    }
    size_t mark = c->text.len;
    for (size_t i = 0; i < text.len; i++) {
        bool is_upper = pp_calls(call, "upcase") || (pp_calls(call, "capitalize") && i == 0);
        buf_add_char(&c->text, (char)(is_upper ? toupper : tolower)((unsigned char)text.data[i]));
    }
    return pp_take_text(c, mark);
}

/* Those that change one string, or each of an array. */
static struct value *recast(struct pp_compiler *c, const struct pp_call *call) {
    struct value *all = pp_flatten(c, call->args[0]);
    for (size_t i = 0; i < all->list.len; i++) {
        const struct value *item = all->list.items[i];
        if (item->type == VALUE_STR)
            all->list.items[i] = recast_text(c, call, item->str);
        else if (item->type != VALUE_INT && item->type != VALUE_FLOAT)
            pp_abort(c, "%s does not work on %s", call->name, pp_describe(item));
    }
    return call->args[0]->type == VALUE_LIST ? all : all->list.items[0];
}

static struct value *join(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *all = pp_flatten(c, call->args[0]);
    size_t mark = c->text.len;
    for (size_t i = 0; i < all->list.len; i++) {
        buf_add(&c->text, i && call->len > 1 ? call->args[1]->str : STR(""));
        pp_add_text(c, all->list.items[i], false);
    }
    return pp_take_text(c, mark);
}

static const struct pp_regex *regex_of(struct pp_compiler *c, const struct value *value,
                                       const char *flags) {
    if (pp_object(value, &pp_regex_kind))
        return value->object.data;
    if (value->type != VALUE_STR)
        pp_abort(c, "there is %s where a regular expression is needed", pp_describe(value));
    const char *pattern = arena_printf(c->arena, "%s%s%s%s", strchr(flags, 'I') ? "(?i)" : "",
                                       strchr(flags, 'M') ? "(?m)" : "",
                                       strchr(flags, 'E') ? "(?x)" : "", value->str.data);
    return pp_regex_new(c, str_of(pattern))->object.data;
}

static bool next_match(struct pp_compiler *c, const struct pp_regex *regex, struct str text,
                       struct regex_cursor *cursor, struct str *match) {
    int found = regex_next(regex->compiled, text, cursor, c->err);
    if (found < 0)
        pp_abort_with_error(c);
    pp_spend(c, 1);
    *match = found ? regex_group(regex->compiled, 0) : str_slice(text, text.len, text.len);
    return found;
}

/* As in Ruby, groups are kept, and empty pieces at the end are dropped. */
static struct value *split(struct pp_compiler *c, const struct pp_call *call) {
    const struct pp_regex *regex = regex_of(c, call->args[1], "");
    struct value *pieces = value_list(c->arena);
    struct str text = call->args[0]->str, match;
    struct regex_cursor cursor = {0};
    for (const char *from = text.data; from;) {
        bool found = next_match(c, regex, text, &cursor, &match);
        if (match.len || match.data > from)
            value_append(pieces, value_str(c->arena, str_bytes(from, (size_t)(match.data - from))));
        for (size_t i = 1; found && i <= regex_group_count(regex->compiled); i++)
            if (regex_group(regex->compiled, i).data)
                value_append(pieces, value_str(c->arena, regex_group(regex->compiled, i)));
        from = found ? match.data + match.len : NULL;
    }
    while (pieces->list.len && !pieces->list.items[pieces->list.len - 1]->str.len)
        pieces->list.len--;
    return pieces;
}

static void add_replacement(struct pp_compiler *c, const struct pp_regex *regex, struct str with) {
    for (size_t i = 0; i < with.len; i++) {
        char next = (char)(with.data[i] == '\\' ? with.data[i + 1] : 0);
        size_t group = next == '&' ? 0 : (size_t)(next - '0');
        if (group > 9)
            buf_add_char(&c->text, with.data[i]);
        else if (group <= regex_group_count(regex->compiled))
            buf_add(&c->text, regex_group(regex->compiled, group));
        i += group <= 9 || next == '\\';
    }
}

static struct value *regsubst(struct pp_compiler *c, const struct pp_call *call) {
    const char *flags = call->len > 3 ? pp_text(c, call->args[3]).data : "";
    const struct pp_regex *regex = regex_of(c, call->args[1], flags);
    struct value *all = pp_flatten(c, call->args[0]);
    for (size_t i = 0; i < all->list.len; i++) {
        pp_check_type(c, pp_type_named(c, STR("String")), all->list.items[i],
                      "the subject of regsubst");
        struct str text = all->list.items[i]->str, match;
        struct regex_cursor cursor = {0};
        size_t mark = c->text.len, from = 0;
        for (bool more = true; more && next_match(c, regex, text, &cursor, &match);
             more = strchr(flags, 'G')) {
            buf_add(&c->text, str_slice(text, from, (size_t)(match.data - text.data)));
            add_replacement(c, regex, call->args[2]->str);
            from = (size_t)(match.data - text.data) + match.len;
        }
        buf_add(&c->text, str_slice(text, from, text.len));
        all->list.items[i] = pp_take_text(c, mark);
    }
    return call->args[0]->type == VALUE_LIST ? all : all->list.items[0];
}

static struct value *match(struct pp_compiler *c, const struct pp_call *call) {
    return pp_regex_match(c, regex_of(c, call->args[1], ""), call->args[0]->str);
}

/* `spec` is a conversion without its letter, such as "%-05.2". */
static void add_formatted(struct pp_compiler *c, const char *spec, char letter,
                          struct value *value) {
    const struct value *number = letter == 's' ? NULL : pp_as_number(c, value);
    if (letter == 's') {
        buf_printf(&c->text, arena_printf(c->arena, "%ss", spec), pp_text(c, value).data);
        return;
    }
    if (!number || !letter || !strchr("diuxXoeEfgG", letter))
        pp_abort(c, "sprintf cannot format %s as %s%c", pp_describe(value), spec, letter ?: ' ');
    double real = number->type == VALUE_INT ? (double)number->integer : number->real;
    if (strchr("eEfgG", letter))
        buf_printf(&c->text, arena_printf(c->arena, "%s%c", spec, letter), real);
    else
        buf_printf(&c->text, arena_printf(c->arena, "%sj%c", spec, letter),
                   (intmax_t)pp_whole(c, number));
}

static struct value *format(struct pp_compiler *c, const struct pp_call *call) {
    size_t mark = c->text.len, taken = 1;
    for (const char *at = call->args[0]->str.data; *at; at++) {
        if (*at != '%' || at[1] == '%') {
            buf_add_char(&c->text, *at);
            at += *at == '%';
            continue;
        }
        char *end;
        long width = strtol(at + 1 + strspn(at + 1, "-+ #0"), &end, 10);
        long precision =
            *end == '.' && isdigit((unsigned char)end[1]) ? strtol(end + 1, &end, 10) : 0;
        if (width > MAX_WIDTH || precision > MAX_WIDTH || taken == call->len ||
            strspn(at + 1, "-+ #0123456789.") < (size_t)(end - at - 1))
            pp_abort(c, "sprintf lacks an argument, or has a width over %d", MAX_WIDTH);
        add_formatted(c, arena_printf(c->arena, "%.*s", (int)(end - at), at), *end,
                      call->args[taken++]);
        at = end;
    }
    return pp_take_text(c, mark);
}

/* A dash, a dot, a number, or a run of anything else. */
static struct str next_version_part(const char **rest) {
    size_t len = strchr("-.", **rest)             ? 1
                 : isdigit((unsigned char)**rest) ? strspn(*rest, "0123456789")
                                                  : strcspn(*rest, "-.0123456789");
    *rest += len;
    return str_bytes(*rest - len, len);
}

static int compare_version_parts(struct pp_compiler *c, struct str a, struct str b) {
    int rank = (a.data[0] == '-' ? 0 : 1 + (a.data[0] != '.')) -
               (b.data[0] == '-' ? 0 : 1 + (b.data[0] != '.'));
    bool are_numbers = a.data[0] > '0' && a.data[0] <= '9' && b.data[0] > '0' && b.data[0] <= '9';
    if (rank || (are_numbers && a.len != b.len))
        return rank ?: (int)a.len - (int)b.len;
    return strcasecmp(arena_str(c->arena, a).data, arena_str(c->arena, b).data);
}

static struct value *versioncmp(struct pp_compiler *c, const struct pp_call *call) {
    const char *a = call->args[0]->str.data, *b = call->args[1]->str.data;
    int order = 0;
    while (!order && *a && *b) {
        struct str part = next_version_part(&a);
        order = compare_version_parts(c, part, next_version_part(&b));
    }
    order = order ?: str_compare(call->args[0]->str, call->args[1]->str);
    return value_int(c->arena, (order > 0) - (order < 0));
}

/* Also end_with. */
static struct value *start_with(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *all = pp_flatten(c, call->args[1]);
    bool any = false;
    for (size_t i = 0; i < all->list.len; i++)
        any |= (pp_calls(call, "start_with") ? str_starts_with : str_ends_with)(
            call->args[0]->str, pp_text(c, all->list.items[i]));
    return value_bool(c->arena, any);
}

/* Also dirname. */
static struct value *path_part(struct pp_compiler *c, const struct pp_call *call) {
    char *path = arena_printf(c->arena, "%s", call->args[0]->str.data);
    struct str part = str_of(pp_calls(call, "basename") ? basename(path) : dirname(path));
    if (call->len > 1 && part.len > call->args[1]->str.len &&
        str_ends_with(part, call->args[1]->str))
        part.len -= call->args[1]->str.len;
    return value_str(c->arena, part);
}

static bool is_plain(char byte, const char *marks) {
    return isalnum((unsigned char)byte) || (byte && strchr(marks, byte));
}

/* Quoted as Puppet does, since the text ends up in files. */
static void add_quoted_word(struct buf *out, struct str word) {
    static const char special[] = "!\"`$\\";
    bool needs_quotes = !word.len;
    for (size_t i = 0; i < word.len; i++)
        needs_quotes |= !is_plain(word.data[i], "@%_+=:,./-");
    bool is_single = strpbrk(word.data, special) && !strchr(word.data, '\'');
    const char *quote = !needs_quotes ? "" : is_single ? "'" : "\"";
    buf_add_text(out, quote);
    for (const char *at = word.data; *at; at++)
        buf_printf(out, !is_single && strchr(special, *at) ? "\\%c" : "%c", *at);
    buf_add_text(out, quote);
}

static void add_escaped_word(struct buf *out, struct str word) {
    buf_add_text(out, word.len ? "" : "''");
    for (const char *at = word.data; *at; at++) {
        bool is_bare = is_plain(*at, "_-.,:+/@") || (*at & 0xc0) == 0x80;
        buf_printf(out, *at == '\n' ? "'%c'" : is_bare ? "%c" : "\\%c", *at);
    }
}

/* Also shell_escape and shell_join. */
static struct value *shellquote(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *words = pp_flat_arguments(c, call, 0);
    size_t mark = c->text.len;
    for (size_t i = 0; i < words->list.len; i++) {
        struct str word = pp_text(c, words->list.items[i]);
        buf_add_text(&c->text, i ? " " : "");
        (pp_calls(call, "shellquote") ? add_quoted_word : add_escaped_word)(&c->text, word);
    }
    return pp_take_text(c, mark);
}

static struct value *digest(struct pp_compiler *c, const struct pp_call *call) {
    enum digest_type type;
    char hex[DIGEST_HEX_SIZE];
    if (digest_type_named(str_of(call->name), &type, c->err) < 0 ||
        digest_str(type, call->args[0]->str, hex, c->err) < 0)
        pp_abort_with_error(c);
    return value_text(c->arena, hex);
}

/* Also to_json_pretty. */
static struct value *to_json(struct pp_compiler *c, const struct pp_call *call) {
    bool is_pretty = !pp_calls(call, "to_json");
    size_t mark = c->text.len;
    json_add(&c->text, call->args[0], &(struct json_style){is_pretty, 2, .compact = !is_pretty});
    buf_add_text(&c->text, is_pretty ? "\n" : "");
    return pp_take_text(c, mark);
}

const struct pp_function pp_text_functions[] = {
    {"basename", path_part, "s?s"},
    {"capitalize", recast, "."},
    {"chomp", recast, "."},
    {"dirname", path_part, "s"},
    {"downcase", recast, "."},
    {"end_with", start_with, "s."},
    {"join", join, "a?s"},
    {"lstrip", recast, "."},
    {"match", match, "s."},
    {"md5", digest, "s"},
    {"regsubst", regsubst, "..s?."},
    {"rstrip", recast, "."},
    {"sha1", digest, "s"},
    {"sha256", digest, "s"},
    {"shell_escape", shellquote, "."},
    {"shell_join", shellquote, "a"},
    {"shellquote", shellquote, ".*"},
    {"split", split, "s."},
    {"sprintf", format, "s?.*"},
    {"start_with", start_with, "s."},
    {"strip", recast, "."},
    {"to_json", to_json, "."},
    {"to_json_pretty", to_json, "."},
    {"upcase", recast, "."},
    {"versioncmp", versioncmp, "ss"},
    {0},
};
