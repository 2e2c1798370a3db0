/* Keys and certificates, through the openssl program of version 3. A passphrase reaches it in its
 * environment, and a key on its standard input or in a private file. All texts here are PEM, and
 * live in the job's arena. Functions that return a pointer give NULL on failure. */
#pragma once
#include "agent/system/program.h"

/* `given` if it is PEM already, or else the content of the file that it names. */
const char *x509_load(struct arena *arena, const char *given, struct error *err);
/* A list of the blocks in `text`, in lines of the usual length whatever YAML made of them. */
struct value *x509_blocks(struct arena *arena, const char *text, struct error *err);

struct x509_key_spec {
    const char *algo, *passphrase, *cipher; /* rsa, ec, ed25519 or ed448; the others may be NULL. */
    int64_t bits;                           /* 0 for the algorithm's usual size. */
};

const char *x509_make_key(struct function_context *ctx, const struct x509_key_spec *spec,
                          struct error *err);
/* 1 or 0, or -1 if `key` cannot be read with the spec's passphrase. */
int x509_key_meets(struct function_context *ctx, const char *key, const struct x509_key_spec *spec,
                   struct error *err);

/* Keys and certificates are given as for x509_load. */
struct x509_request {
    const char *signing_key, *signing_passphrase;
    const char *signing_cert;                   /* NULL to sign it with its own key. */
    const char *public_key, *public_passphrase; /* Any key or certificate; NULL for the signer's. */
    const char *subject;                        /* As in "/C=NL/CN=web". */
    const char *extensions;                     /* Lines in the syntax of x509v3_config(5). */
    const char *serial;                         /* In hex; NULL for a random one. */
    const char *digest;
    int64_t days;
};

const char *x509_issue(struct function_context *ctx, const struct x509_request *request,
                       struct error *err);
/* Whether `request` would give `certificate` again, but for its dates: 1, 0 or -1. */
int x509_fulfils(struct function_context *ctx, const char *certificate,
                 const struct x509_request *request, struct error *err);
/* Subject, Issuer, Serial Number, Not Before, Not After and SHA-256 Finger Print. */
struct value *x509_describe(struct function_context *ctx, const char *certificate,
                            struct error *err);
/* What a signing request asks for. */
struct x509_wish {
    const char *public_key;
    const struct value *subject; /* A map. */
    const char *alt_names;       /* With commas between; NULL for none. */
};
int x509_read_csr(struct function_context *ctx, const char *given, struct x509_wish *wish,
                  struct error *err);
/* Until the end of a certificate that x509_describe has described. Negative after it. */
double x509_days_left(const struct value *description);
