/* The `encoding` of what a state writes. */
#pragma once
#include "agent/args.h"

struct encoding {
    const char *encoding, *encoding_errors;
};
extern const struct arg_spec encoding_spec[];

/* Converts `*text` from UTF-8, if an encoding was given. */
int encode_text(struct arena *arena, const struct encoding *encoding, struct str *text,
                struct error *err);
