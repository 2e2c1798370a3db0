/* x509: reading certificates. */
#include "agent/system/x509.h"

struct read_args {
    const char *certificate;
};

static const struct arg_spec read_spec[] = {
    ARG(struct read_args, certificate, ARG_TEXT, "A file, or PEM text.", .required = true),
    {0},
};

static struct value *read_certificate(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const char *text = x509_load(ctx->arena, ((const struct read_args *)args)->certificate, err);
    return text ? x509_describe(ctx, text, err) : NULL;
}

const struct function_def x509_functions[] = {
    {"x509.read_certificate", read_certificate, read_spec,
     .doc = "Return a certificate's names, serial number, dates and fingerprint."},
    {0},
};
