/* Puts a request to a custom module, and serves what that asks of the agent meanwhile. An
 * executable is started for each request. All Python shares one host, which lasts for the job.
 * docs/custom-modules.md has the protocol. */
#pragma once
#include "agent/custom/custom.h"

#define HOST_EXECUTABLE_SUFFIX ".exec"

/* A map with `op` and `kind`, and with `file` unless that is NULL. */
RETURNS_NONNULL struct value *host_request(struct function_context *ctx, const char *op,
                                           enum custom_kind kind, const char *file);
/* Returns the reply, which has `return`. An `error` in it is a failure, whose code is EINVAL if it
 * blames the arguments. */
struct value *host_ask(struct function_context *ctx, struct value *request, struct error *err);
