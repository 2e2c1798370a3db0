/* test: functions for checking that jobs, arguments and results get through. */
#include "agent/function.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/digest.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>
#include <time.h>

enum {
    FIB_MAX = 92, /* The last that fits in 64 bits. */
};

/* Most functions here take a single argument. */
struct test_args {
    struct value *value, *args, *kwargs;
    const char *text;
    int64_t number;
    double seconds;
};

static struct value *test_true(struct function_context *ctx, UNUSED const void *args,
                               UNUSED struct error *err) {
    return value_bool(ctx->arena, true);
}

static struct value *test_false(struct function_context *ctx, UNUSED const void *args,
                                UNUSED struct error *err) {
    return value_bool(ctx->arena, false);
}

static const struct arg_spec echo_spec[] = {
    ARG_AS("text", struct test_args, value, ARG_ANY, "What to return.", .required = true),
    {0},
};

static const struct arg_spec outputter_spec[] = {
    ARG_AS("data", struct test_args, value, ARG_ANY, "What to return.", .required = true),
    {0},
};

static struct value *test_echo(UNUSED struct function_context *ctx, const void *args,
                               UNUSED struct error *err) {
    return ((const struct test_args *)args)->value;
}

static const struct arg_spec kwarg_spec[] = {
    ARG(struct test_args, kwargs, ARG_KEYWORDS, "Any keywords."),
    {0},
};

static const struct arg_spec arg_spec[] = {
    ARG(struct test_args, args, ARG_VARARGS, "Any values."),
    ARG(struct test_args, kwargs, ARG_KEYWORDS, "Any keywords."),
    {0},
};

static struct value *test_kwarg(UNUSED struct function_context *ctx, const void *args,
                                UNUSED struct error *err) {
    return ((const struct test_args *)args)->kwargs;
}

static struct value *both(struct arena *arena, struct value *args, struct value *kwargs) {
    struct value *map = value_map(arena);
    value_set(map, "args", args);
    value_set(map, "kwargs", kwargs);
    return map;
}

static struct value *test_arg(struct function_context *ctx, const void *args,
                              UNUSED struct error *err) {
    const struct test_args *a = args;
    return both(ctx->arena, a->args, a->kwargs);
}

static struct value *test_arg_repr(struct function_context *ctx, const void *args,
                                   UNUSED struct error *err) {
    const struct test_args *a = args;
    a->args->is_tuple = true;
    return both(ctx->arena, value_str(ctx->arena, args_as_str(ctx->arena, a->args)),
                value_str(ctx->arena, args_as_str(ctx->arena, a->kwargs)));
}

static void replace_with_type(struct arena *arena, struct value **value) {
    static const char *const names[] = {
        [VALUE_NULL] = "NoneType", [VALUE_BOOL] = "bool",    [VALUE_INT] = "int",
        [VALUE_FLOAT] = "float",   [VALUE_STR] = "str",      [VALUE_LIST] = "list",
        [VALUE_MAP] = "dict",      [VALUE_OBJECT] = "object"};
    *value = value_printf(arena, "<class '%s'>", names[(*value)->type]);
}

static struct value *test_arg_type(struct function_context *ctx, const void *args,
                                   UNUSED struct error *err) {
    const struct test_args *a = args;
    for (size_t i = 0; i < a->args->list.len; i++)
        replace_with_type(ctx->arena, &a->args->list.items[i]);
    for (size_t i = 0; i < a->kwargs->map.len; i++)
        replace_with_type(ctx->arena, &a->kwargs->map.entries[i].value);
    return both(ctx->arena, a->args, a->kwargs);
}

static struct value *sleep_for(struct arena *arena, double seconds, struct error *err) {
    if (seconds < 0 || seconds > INT32_MAX) {
        error_set(err, "cannot sleep for %g seconds", seconds);
        return NULL;
    }
    struct timespec left = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
    return value_bool(arena, true);
}

static const struct arg_spec sleep_spec[] = {
    ARG_AS("length", struct test_args, seconds, ARG_FLOAT, "Seconds.", .required = true),
    {0},
};

static struct value *test_sleep(struct function_context *ctx, const void *args, struct error *err) {
    return sleep_for(ctx->arena, ((const struct test_args *)args)->seconds, err);
}

static const struct arg_spec rand_sleep_spec[] = {
    ARG_AS("max", struct test_args, seconds, ARG_FLOAT, "The most seconds.", .fallback = "60"),
    {0},
};

static struct value *test_rand_sleep(struct function_context *ctx, const void *args,
                                     struct error *err) {
    const struct test_args *a = args;
    return sleep_for(ctx->arena, a->seconds * randombytes_random() / UINT32_MAX, err);
}

static struct value *test_version(struct function_context *ctx, UNUSED const void *args,
                                  UNUSED struct error *err) {
    return value_text(ctx->arena, MANGROVE_VERSION);
}

static struct value *add_section(struct value *report, const char *title) {
    struct value *section = value_map(report->map.arena);
    value_set(report, title, section);
    return section;
}

static struct value *test_versions_information(struct function_context *ctx,
                                               UNUSED const void *args, UNUSED struct error *err) {
    struct value *report = value_map(ctx->arena);
    value_set_text(add_section(report, "Mangrove Version"), "Mangrove", MANGROVE_VERSION);
    value_set_text(add_section(report, "Salt Version"), "Salt",
                   value_get_text(ctx->grains, "saltversion", ""));
    value_set_text(add_section(report, "Dependency Versions"), "libsodium",
                   sodium_version_string());
    struct value *system = add_section(report, "System Versions");
    struct utsname names;
    uname(&names);
    value_set_text(system, "dist", value_get_text(ctx->grains, "osfinger", ""));
    value_set_text(system, "machine", names.machine);
    value_set_text(system, "release", names.release);
    value_set_text(system, "system", names.sysname);
    return report;
}

static struct value *test_versions_report(struct function_context *ctx, const void *args,
                                          struct error *err) {
    const struct value *report = test_versions_information(ctx, args, err);
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < report->map.len; i++) {
        const struct value *section = report->map.entries[i].value;
        buf_printf(&text, "\n%s:\n", report->map.entries[i].key->str.data);
        for (size_t j = 0; j < section->map.len; j++)
            buf_printf(&text, "%14s: %s\n", section->map.entries[j].key->str.data,
                       section->map.entries[j].value->str.data);
    }
    return value_str(ctx->arena, str_trim(buf_str(&text)));
}

static const struct arg_spec retcode_spec[] = {
    ARG_AS("code", struct test_args, number, ARG_INT, "The retcode.", .fallback = "42"),
    {0},
};

static struct value *test_retcode(struct function_context *ctx, const void *args,
                                  struct error *err) {
    const struct test_args *a = args;
    if (a->number < INT32_MIN || a->number > INT32_MAX) {
        error_set(err, "a retcode has 32 bits");
        return NULL;
    }
    ctx->retcode = (int)a->number;
    return value_bool(ctx->arena, true);
}

static const struct arg_spec exception_spec[] = {
    ARG_AS("message", struct test_args, text, ARG_TEXT, "The error.", .fallback = "Test Exception"),
    {0},
};

static struct value *test_exception(UNUSED struct function_context *ctx, const void *args,
                                    struct error *err) {
    error_set(err, "%s", ((const struct test_args *)args)->text);
    return NULL;
}

static const struct arg_spec assertion_spec[] = {
    ARG_AS("assertion", struct test_args, value, ARG_ANY, "What must be true.", .required = true),
    {0},
};

static struct value *test_assertion(struct function_context *ctx, const void *args,
                                    struct error *err) {
    if (value_truthy(((const struct test_args *)args)->value))
        return value_null(ctx->arena);
    error_set(err, "the assertion is false");
    return NULL;
}

static struct value *with_seconds_since(struct arena *arena, struct value *value,
                                        int64_t start_us) {
    struct value *pair = value_list(arena);
    value_append(pair, value);
    value_append(pair, value_float(arena, (double)(clock_monotonic_us() - start_us) / 1e6));
    return pair;
}

static const struct arg_spec fib_spec[] = {
    ARG_AS("num", struct test_args, number, ARG_INT, "Which one, from 0 to 92.", .required = true),
    {0},
};

static struct value *test_fib(struct function_context *ctx, const void *args, struct error *err) {
    const struct test_args *a = args;
    if (a->number < 0 || a->number > FIB_MAX) {
        error_set(err, "num must be from 0 to %d", FIB_MAX);
        return NULL;
    }
    int64_t start_us = clock_monotonic_us(), previous = 1, current = 0;
    for (int64_t i = 0; i < a->number; i++) {
        current += previous;
        previous = current - previous;
    }
    return with_seconds_since(ctx->arena, value_int(ctx->arena, current), start_us);
}

static const struct arg_spec collatz_spec[] = {
    ARG_AS("start", struct test_args, number, ARG_INT, "The first number.", .required = true),
    {0},
};

static struct value *test_collatz(struct function_context *ctx, const void *args,
                                  struct error *err) {
    int64_t start_us = clock_monotonic_us();
    struct value *steps = value_list(ctx->arena);
    for (int64_t n = ((const struct test_args *)args)->number; n != 1;
         n = n % 2 ? 3 * n + 1 : n / 2) {
        if (n < 1 || n >= INT64_MAX / 3) {
            error_set(err, "the sequence must stay positive and within 64 bits");
            return NULL;
        }
        value_append(steps, value_int(ctx->arena, n));
    }
    return with_seconds_since(ctx->arena, steps, start_us);
}

static const struct arg_spec random_hash_spec[] = {
    ARG_AS("size", struct test_args, number, ARG_INT, "The largest number to draw.",
           .fallback = "9999999999"),
    ARG_AS("hash_type", struct test_args, text, ARG_TEXT, "The digest.", .fallback = "sha256"),
    {0},
};

static struct value *test_random_hash(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const struct test_args *a = args;
    uint64_t drawn;
    randombytes_buf(&drawn, sizeof drawn);
    drawn %= a->number > 0 ? (uint64_t)a->number + 1 : 1;
    enum digest_type type;
    char hex[DIGEST_HEX_SIZE];
    if (digest_type_named(str_of(a->text), &type, err) < 0 ||
        digest_str(type, str_of(arena_printf(ctx->arena, "%" PRIu64, drawn)), hex, err) < 0)
        return NULL;
    return value_text(ctx->arena, hex);
}

static struct value *test_get_opts(struct function_context *ctx, UNUSED const void *args,
                                   UNUSED struct error *err) {
    struct value *opts = value_copy(ctx->arena, ctx->conf->settings);
    value_set(opts, "grains", value_copy(ctx->arena, ctx->grains));
    return opts;
}

static const struct arg_spec cross_test_spec[] = {
    ARG_AS("func", struct test_args, text, ARG_TEXT, "The function to call.", .required = true),
    ARG(struct test_args, args, ARG_LIST, "Its arguments."),
    {0},
};

static struct value *test_cross_test(struct function_context *ctx, const void *args,
                                     struct error *err) {
    const struct test_args *a = args;
    return function_call(ctx, str_of(a->text), a->args, NULL, err);
}

const struct function_def test_functions[] = {
    {"test.ping", test_true, .pure = true, .doc = "Return True, to show that the agent answers."},
    {"test.true", test_true, .pure = true, .doc = "Return True."},
    {"test.false", test_false, .pure = true, .doc = "Return False."},
    {"test.echo", test_echo, echo_spec, .pure = true, .doc = "Return the argument."},
    {"test.outputter", test_echo, outputter_spec, .pure = true,
     .doc = "Return the argument, to try an outputter on it."},
    {"test.arg", test_arg, arg_spec, .pure = true, .doc = "Return the arguments as they arrived."},
    {"test.arg_clean", test_arg, arg_spec, .pure = true, .doc = "The same as test.arg."},
    {"test.arg_repr", test_arg_repr, arg_spec, .pure = true,
     .doc = "Return the arguments as Python would print them."},
    {"test.arg_type", test_arg_type, arg_spec, .pure = true,
     .doc = "Return the Python type of each argument."},
    {"test.kwarg", test_kwarg, kwarg_spec, .pure = true, .doc = "Return the keywords."},
    {"test.sleep", test_sleep, sleep_spec, .doc = "Wait, then return True."},
    {"test.rand_sleep", test_rand_sleep, rand_sleep_spec,
     .doc = "Wait for a random time, then return True."},
    {"test.version", test_version, .pure = true, .doc = "Return Mangrove's version."},
    {"test.versions_information", test_versions_information, .pure = true,
     .doc = "Return the versions of Mangrove and the system, as a map."},
    {"test.versions_report", test_versions_report, .pure = true,
     .doc = "Return the versions of Mangrove and the system, as text."},
    {"test.versions", test_versions_report, .pure = true,
     .doc = "The same as test.versions_report."},
    {"test.retcode", test_retcode, retcode_spec, .pure = true,
     .doc = "Return True, with the given retcode."},
    {"test.exception", test_exception, exception_spec, .pure = true, .doc = "Fail with an error."},
    {"test.assertion", test_assertion, assertion_spec, .pure = true,
     .doc = "Fail unless the argument is true."},
    {"test.fib", test_fib, fib_spec, .pure = true,
     .doc = "Return a Fibonacci number and the seconds it took."},
    {"test.collatz", test_collatz, collatz_spec, .pure = true,
     .doc = "Return the Collatz sequence down to 2, and the seconds it took."},
    {"test.random_hash", test_random_hash, random_hash_spec,
     .doc = "Return the digest of a random number."},
    {"test.rand_str", test_random_hash, random_hash_spec, .doc = "The same as test.random_hash."},
    {"test.get_opts", test_get_opts, .doc = "Return the agent's settings and grains."},
    {"test.opts_pkg", test_get_opts, .doc = "The same as test.get_opts."},
    {"test.cross_test", test_cross_test, cross_test_spec,
     .doc = "Call another function, as a template would."},
    {0},
};
