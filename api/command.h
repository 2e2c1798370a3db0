/* One command of a request's body, which Salt calls a lowstate: a map of `client`, `fun` and more.
 * No I/O. Results live in the arena, and share parts with the command. */
#pragma once
#include "ops/argument.h"
#include "ops/session.h"

/* NULL if the field is absent or null. */
struct value *command_field(const struct value *command, const char *key);
/* A form has only text, so "true" counts as true, and "False" as false. */
bool command_flag(struct arena *arena, const struct value *command, const char *key);

/* A watched `publish` request, or NULL with the session's error set. Fields that have no effect get
 * a warning. */
struct value *command_to_job(struct session *session, const struct value *command);
/* For a runner or a wheel function, to which every field but the command's own is a keyword. */
int command_to_arguments(struct arena *arena, const struct value *command,
                         struct arguments *arguments, struct error *err);
