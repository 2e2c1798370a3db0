/* The text that sys.doc shows for a function or a state, made from its row. */
#pragma once
#include "agent/args.h"
#include "base/buf.h"

/* The row's name as it is called: "cmd", "*args" or "**kwargs". NULL if it is not to be shown. */
const char *reference_arg_name(struct arena *arena, const struct arg_spec *row);
/* Its doc, followed by whether it is required, or its default. */
const char *reference_arg_doc(struct arena *arena, const struct arg_spec *row);
/* `doc`, then a line for each argument. */
struct value *reference_text(struct arena *arena, const char *doc, const struct arg_spec *spec);
/* {args, defaults, varargs, kwargs}, as sys.argspec has it. */
struct value *reference_argspec(struct arena *arena, const struct arg_spec *spec);

/* Whether `name`, a "module.function", is meant by any of `patterns`: each a module, a function or
 * a glob. With none, every name is. */
bool reference_selects(struct arg_texts patterns, const char *name);
/* Reads patterns from the list `values`, few and short enough to try on every name. */
int reference_patterns(struct arena *arena, const struct value *values, struct arg_texts *patterns,
                       struct error *err);
