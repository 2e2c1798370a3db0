#include "agent/system/x509.h"

#include "agent/system/scratch.h"
#include "agent/system/texts.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/regex.h"

#include <time.h>

#define MAX_PEM_BYTES ((size_t)16 << 20)
#define PEM_COLUMNS 64
#define NAME_LAYOUT "sep_multiline,sname,utf8,esc_ctrl"

const char *x509_load(struct arena *arena, const char *given, struct error *err) {
    if (strstr(given, "-----BEGIN"))
        return given;
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(given, MAX_PEM_BYTES, &text, err) < 0)
        return NULL;
    return arena_str(arena, buf_str(&text)).data;
}

/* A body with headers, as an old encrypted key has, is kept as it is. */
static bool add_body(struct buf *out, struct str body) {
    if (str_find(body, STR(":")) >= 0) {
        buf_printf(out, "%.*s\n", STR_ARG(str_trim(body)));
        return true;
    }
    CLEANUP(buf_free) struct buf bytes = {0};
    if (!base64_decode(&bytes, body))
        return false;
    for (size_t at = 0, step = PEM_COLUMNS / 4 * 3; at < bytes.len; at += step) {
        base64_add(out,
                   str_slice(buf_str(&bytes), at, at + step < bytes.len ? at + step : bytes.len));
        buf_add_char(out, '\n');
    }
    return bytes.len > 0;
}

struct value *x509_blocks(struct arena *arena, const char *text, struct error *err) {
    struct regex *block = regex_compile(
        arena, STR("-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END \\1-----"), REGEX_DOTALL, err);
    struct value *blocks = value_list(arena);
    struct regex_cursor cursor = {0};
    int found = -1;
    while (block && (found = regex_next(block, str_of(text), &cursor, err)) > 0) {
        CLEANUP(buf_free) struct buf body = {0};
        struct str label = regex_group(block, 1);
        if (!add_body(&body, regex_group(block, 2)))
            break;
        value_append(blocks, value_printf(arena, "-----BEGIN %.*s-----\n%s-----END %.*s-----\n",
                                          STR_ARG(label), buf_text(&body), STR_ARG(label)));
    }
    if (found == 0 && blocks->list.len)
        return blocks;
    error_format(err, 0, "the text is not PEM");
    return NULL;
}

static struct program *openssl_new(struct function_context *ctx, const char *command,
                                   const char *input) {
    struct program *openssl = program_new(ctx, "openssl", command, NULL);
    openssl->options.input = str_of(input);
    openssl->options.runas = ""; /* Our private files are for our own user. */
    openssl->options.rstrip = false;
    return openssl;
}

static void add_passphrase(struct program *openssl, const char *option, const char *passphrase) {
    program_set_env(openssl, "MANGROVE_PASSPHRASE", passphrase ? passphrase : "");
    program_add_option(openssl, option, "env:MANGROVE_PASSPHRASE");
}

static int add_file(struct program *openssl, const char *option, const char *text,
                    struct error *err) {
    const char *path = text ? scratch_from_text(openssl->ctx, (struct scratch_spec){.mode = 0600},
                                                str_of(text), err)
                            : NULL;
    program_add_option(openssl, option, path);
    return path ? 0 : -1;
}

static const struct algorithm {
    const char *name, *option; /* For genpkey. */
    const char *mark;          /* What only such a key's description holds. */
    int64_t usual_bits;
} algorithms[] = {
    {"rsa", "rsa_keygen_bits:", "Modulus:", 2048},
    {"ec", "ec_paramgen_curve:P-", "ASN1 OID:", 256},
    {"ed25519", NULL, "ED25519", 0},
    {"ed448", NULL, "ED448", 0},
};

static const struct algorithm *find_algorithm(const char *name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        if (strcmp(algorithms[i].name, name) == 0)
            return &algorithms[i];
    error_format(err, 0, "algo must be rsa, ec, ed25519 or ed448, not '%s'", name);
    return NULL;
}

static long long bits_of(const struct x509_key_spec *spec, const struct algorithm *algorithm) {
    return spec->bits ? spec->bits : algorithm->usual_bits;
}

/* An option such as "-aes-128-cbc", of which `name` must start with `family`. */
static const char *option_for(struct arena *arena, const char *name, const char *family,
                              struct error *err) {
    if (!str_starts_with(str_of(name), str_of(family))) {
        error_format(err, 0, "'%s' is not of the %s family", name, family);
        return NULL;
    }
    char *option = arena_printf(arena, "-%s", name);
    for (char *c = option; (c = strchr(c, '_'));)
        *c = '-';
    return option;
}

const char *x509_make_key(struct function_context *ctx, const struct x509_key_spec *spec,
                          struct error *err) {
    const struct algorithm *algorithm = find_algorithm(spec->algo, err);
    const char *cipher =
        option_for(ctx->arena, spec->cipher ? spec->cipher : "aes_256_cbc", "aes", err);
    if (!algorithm || !cipher)
        return NULL;
    struct program *openssl = openssl_new(ctx, "genpkey", "");
    program_add(openssl, "-quiet", "-algorithm", algorithm->name, NULL);
    if (algorithm->option)
        program_add_option(
            openssl, "-pkeyopt",
            arena_printf(ctx->arena, "%s%lld", algorithm->option, bits_of(spec, algorithm)));
    if (spec->passphrase) {
        program_add(openssl, cipher, NULL);
        add_passphrase(openssl, "-pass", spec->passphrase);
    }
    return program_output(openssl, err);
}

int x509_key_meets(struct function_context *ctx, const char *key, const struct x509_key_spec *spec,
                   struct error *err) {
    const struct algorithm *algorithm = find_algorithm(spec->algo, err);
    struct program *openssl = openssl_new(ctx, "pkey", key);
    program_add(openssl, "-noout", "-text_pub", NULL);
    add_passphrase(openssl, "-passin", spec->passphrase);
    const char *text = algorithm ? program_output(openssl, err) : NULL;
    if (!text)
        return -1;
    if (spec->passphrase && !strstr(key, "ENCRYPTED"))
        return error_set(err, "it has no passphrase");
    const char *size = arena_printf(ctx->arena, "(%lld bit)", bits_of(spec, algorithm));
    return strstr(text, algorithm->mark) && (!algorithm->option || strstr(text, size));
}

static const char *public_key_of(struct function_context *ctx, const char *given,
                                 const char *passphrase, struct error *err) {
    const char *text = x509_load(ctx->arena, given, err);
    if (!text || strstr(text, "PUBLIC KEY-----"))
        return text;
    bool is_key = strstr(text, "PRIVATE KEY-----");
    struct program *openssl = openssl_new(ctx, is_key ? "pkey" : "x509", text);
    program_add(openssl, is_key ? "-pubout" : "-pubkey", is_key ? NULL : "-noout", NULL);
    add_passphrase(openssl, "-passin", passphrase);
    return program_output(openssl, err);
}

static int add_keys(struct program *openssl, const struct x509_request *request,
                    struct error *err) {
    struct function_context *ctx = openssl->ctx;
    const char *signer = request->signing_cert;
    const char *public_key =
        request->public_key
            ? public_key_of(ctx, request->public_key, request->public_passphrase, err)
            : public_key_of(ctx, request->signing_key, request->signing_passphrase, err);
    add_passphrase(openssl, "-passin", request->signing_passphrase);
    if (add_file(openssl, "-force_pubkey", public_key, err) < 0 ||
        (signer && add_file(openssl, "-CA", x509_load(ctx->arena, signer, err), err) < 0))
        return -1;
    return add_file(openssl, signer ? "-CAkey" : "-key",
                    x509_load(ctx->arena, request->signing_key, err), err);
}

/* Only a signing request can take a subject that is not Latin-1. Nothing else of it is used. */
static const char *carrier_of_subject(struct function_context *ctx,
                                      const struct x509_request *request, struct error *err) {
    struct program *openssl = openssl_new(ctx, "req", "");
    program_add(openssl, "-new", "-utf8", "-config", "/dev/null", "-subj", request->subject, NULL);
    add_passphrase(openssl, "-passin", request->signing_passphrase);
    if (add_file(openssl, "-key", x509_load(ctx->arena, request->signing_key, err), err) < 0)
        return NULL;
    return program_output(openssl, err);
}

const char *x509_issue(struct function_context *ctx, const struct x509_request *request,
                       struct error *err) {
    struct arena *arena = ctx->arena;
    const char *digest = option_for(arena, request->digest, "sha", err);
    const char *carrier = digest ? carrier_of_subject(ctx, request, err) : NULL;
    if (!carrier)
        return NULL;
    struct program *openssl = openssl_new(ctx, "x509", carrier);
    if (add_keys(openssl, request, err) < 0 ||
        add_file(openssl, "-extfile", request->extensions, err) < 0)
        return NULL;
    program_add(openssl, "-req", digest, "-days",
                arena_printf(arena, "%lld", (long long)request->days), NULL);
    if (request->serial)
        program_add_option(openssl, "-set_serial", arena_printf(arena, "0x%s", request->serial));
    return program_output(openssl, err);
}

/* The sorted lines that describe a certificate, so that the order of extensions does not count. */
static const struct value *traits_of(struct function_context *ctx, const char *certificate,
                                     struct error *err) {
    struct program *openssl = openssl_new(ctx, "x509", certificate);
    program_add(openssl, "-noout", "-text", "-certopt", "no_validity,no_sigdump", NULL);
    const char *text = program_output(openssl, err);
    struct value *lines = value_list(ctx->arena);
    for (struct str rest = str_of(text ? text : ""), line; str_next_field(&rest, '\n', &line);)
        value_append(lines, value_str(ctx->arena, line));
    return text ? texts_union(ctx->arena, lines, NULL) : NULL;
}

/* An authority may have a new key under its old name. Other objections, such as to its dates or
 * purposes, would be as true of a new certificate. */
static int is_signed_by(struct function_context *ctx, const char *certificate, const char *signer,
                        struct error *err) {
    struct program *openssl = openssl_new(ctx, "verify", certificate);
    program_add(openssl, "-partial_chain", "-no_check_time", NULL);
    if (add_file(openssl, "-trusted", x509_load(ctx->arena, signer, err), err) < 0 ||
        program_try(openssl, err) < 0)
        return -1;
    const char *said = openssl->result.err->str.data;
    return !strstr(said, "signature failure") && !strstr(said, "unable to get");
}

int x509_fulfils(struct function_context *ctx, const char *certificate,
                 const struct x509_request *request, struct error *err) {
    const char *fresh = x509_issue(ctx, request, err);
    const struct value *wanted = fresh ? traits_of(ctx, fresh, err) : NULL;
    const struct value *have = wanted ? traits_of(ctx, certificate, err) : NULL;
    if (!have)
        return -1;
    if (!value_equal(have, wanted))
        return 0;
    return request->signing_cert ? is_signed_by(ctx, certificate, request->signing_cert, err) : 1;
}

static struct value *with_colons(struct arena *arena, struct str hex) {
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i + 1 < hex.len; i += 2)
        buf_printf(&text, "%s%.2s", i ? ":" : "", hex.data + i);
    return value_str(arena, buf_str(&text));
}

/* A line is "key=value". The parts of a name follow its own line, indented. */
static void read_field(struct value *description, struct value **name, struct str line) {
    struct arena *arena = description->map.arena;
    struct str key;
    if (!str_next_field(&line, '=', &key))
        return;
    if (*name && str_starts_with(key, STR(" ")))
        value_put(*name, value_str(arena, str_trim(key)), value_str(arena, line));
    else if (str_is(key, "subject") || str_is(key, "issuer"))
        value_set(description, *key.data == 's' ? "Subject" : "Issuer", *name = value_map(arena));
    else if (str_is(key, "serial"))
        value_set(description, "Serial Number", with_colons(arena, line));
    else if (str_starts_with(key, STR("not")) && str_ends_with(line, STR("Z")))
        value_set_str(description, str_is(key, "notAfter") ? "Not After" : "Not Before",
                      str_slice(line, 0, line.len - 1));
    else
        value_set_str(description, "SHA-256 Finger Print", line);
}

struct value *x509_describe(struct function_context *ctx, const char *certificate,
                            struct error *err) {
    struct program *openssl = openssl_new(ctx, "x509", certificate);
    program_add(openssl, "-noout", "-subject", "-issuer", "-nameopt", NAME_LAYOUT, "-serial",
                "-dates", "-dateopt", "iso_8601", "-fingerprint", "-sha256", NULL);
    const char *text = program_output(openssl, err);
    struct value *description = text ? value_map(ctx->arena) : NULL, *name = NULL;
    for (struct str rest = str_of(text ? text : ""), line;
         text && str_next_field(&rest, '\n', &line);)
        read_field(description, &name, line);
    return description;
}

static const char *show_csr(struct function_context *ctx, const char *csr, const char *part,
                            struct error *err) {
    struct program *openssl = openssl_new(ctx, "req", csr);
    program_add(openssl, "-noout", "-config", "/dev/null", "-nameopt", NAME_LAYOUT, part, NULL);
    return program_output(openssl, err);
}

static const char *alt_names_in(struct arena *arena, const char *text) {
    const char *title = strstr(text, "  X509v3 Subject Alternative Name:");
    const char *line = title ? strchr(title, '\n') : NULL;
    return line ? arena_printf(arena, "%.*s", (int)strcspn(line + 1, "\n"), line + 1) : NULL;
}

int x509_read_csr(struct function_context *ctx, const char *given, struct x509_wish *wish,
                  struct error *err) {
    const char *csr = x509_load(ctx->arena, given, err);
    const char *key = csr ? show_csr(ctx, csr, "-pubkey", err) : NULL;
    const char *subject = key ? show_csr(ctx, csr, "-subject", err) : NULL;
    const char *text = subject ? show_csr(ctx, csr, "-text", err) : NULL;
    if (!text)
        return -1;
    struct value *description = value_map(ctx->arena), *name = NULL;
    size_t parts = 0;
    for (struct str rest = str_of(subject), line; str_next_field(&rest, '\n', &line);) {
        parts += str_starts_with(line, STR(" ")) && str_trim(line).len;
        read_field(description, &name, line);
    }
    if (!name || name->map.len != parts)
        return error_set(err, "the subject of the csr has a part more than once");
    *wish = (struct x509_wish){key, name, alt_names_in(ctx->arena, text)};
    return 0;
}

double x509_days_left(const struct value *description) {
    struct tm end = {0};
    strptime(value_get_text(description, "Not After", ""), "%F %T", &end);
    return difftime(timegm(&end), time(NULL)) / 86400;
}
