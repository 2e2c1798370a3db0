/* The locales that the machine has, and the one that it starts with. A name may be spelled as in
 * "en_US.UTF-8", "en_US.utf8" or "en_US.UTF-8 UTF-8". */
#pragma once
#include "agent/system/work.h"

struct value *locales_list(struct function_context *ctx, struct error *err);
/* 1, 0 or -1. */
int locales_have(struct function_context *ctx, const char *name, struct error *err);
/* LANG, or "". */
const char *locales_get_default(struct function_context *ctx, struct error *err);

/* These add the work. */
int locales_generate(struct work *work, const char *name, struct error *err);
int locales_set_default(struct work *work, const char *name, struct error *err);
