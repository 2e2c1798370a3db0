/* random: values fit for passwords. */
#include "agent/function.h"

#include "base/utf8.h"

#include <ctype.h>
#include <sodium.h>

#define MAX_LENGTH 65536

struct random_args {
    int64_t length, start, end;
    struct str chars;
    bool lowercase, uppercase, digits, punctuation, whitespace, printable;
};

#define CLASS(field, what, given)                                                                  \
    ARG(struct random_args, field, ARG_BOOL, "Draw from " what ".", .fallback = (given))

static const struct arg_spec get_str_spec[] = {
    ARG(struct random_args, length, ARG_INT, "How many characters.", .fallback = "20"),
    ARG(struct random_args, chars, ARG_STR,
        "The characters to draw from, in place of the classes."),
    CLASS(lowercase, "a to z", "True"),
    CLASS(uppercase, "A to Z", "True"),
    CLASS(digits, "0 to 9", "True"),
    CLASS(punctuation, "ASCII's punctuation", "True"),
    CLASS(whitespace, "white space", "False"),
    CLASS(printable, "all of those", "False"),
    {0},
};

static void add_classes(struct buf *alphabet, const struct random_args *a) {
    for (int c = 1; c < 128; c++)
        if ((islower(c) && a->lowercase) || (isupper(c) && a->uppercase) ||
            (isdigit(c) && a->digits) || (ispunct(c) && a->punctuation) ||
            (isspace(c) && a->whitespace) || ((isgraph(c) || isspace(c)) && a->printable))
            buf_add_char(alphabet, (char)c);
}

static struct value *random_get_str(struct function_context *ctx, const void *args,
                                    struct error *err) {
    const struct random_args *a = args;
    CLEANUP(buf_free) struct buf alphabet = {0}, text = {0};
    buf_add(&alphabet, a->chars);
    if (!a->chars.data)
        add_classes(&alphabet, a);
    if (a->length < 0 || a->length > MAX_LENGTH || !alphabet.len ||
        !utf8_valid(buf_str(&alphabet))) {
        error_format(err, 0, "length must be from 0 to %d, with characters to draw from",
                     MAX_LENGTH);
        return NULL;
    }
    /* Drawing bytes until one starts a character gives each character the same chance. */
    for (int64_t drawn = 0; drawn < a->length;) {
        struct str rest = str_slice(buf_str(&alphabet), randombytes_uniform((uint32_t)alphabet.len),
                                    alphabet.len);
        int32_t c = utf8_next(&rest);
        if (c != UTF8_INVALID) {
            utf8_add(&text, c);
            drawn++;
        }
    }
    return value_str(ctx->arena, buf_str(&text));
}

static const struct arg_spec rand_int_spec[] = {
    ARG(struct random_args, start, ARG_INT, "The least.", .fallback = "1"),
    ARG(struct random_args, end, ARG_INT, "The greatest.", .fallback = "10"),
    ARG_REFUSE("seed"),
    {0},
};

static struct value *random_rand_int(struct function_context *ctx, const void *args,
                                     struct error *err) {
    const struct random_args *a = args;
    uint64_t span = (uint64_t)a->end - (uint64_t)a->start;
    if (a->end < a->start || span >= UINT32_MAX) {
        error_format(err, 0, "end must be from start to %u above it", UINT32_MAX - 1);
        return NULL;
    }
    return value_int(ctx->arena, a->start + randombytes_uniform((uint32_t)span + 1));
}

const struct function_def random_functions[] = {
    {"random.get_str", random_get_str, get_str_spec, .doc = "Return random text."},
    {"random.rand_int", random_rand_int, rand_int_spec, .doc = "Return a random whole number."},
    {0},
};
