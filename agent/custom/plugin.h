/* A running program that exchanges lines of JSON with us on its standard input and output. What it
 * writes to standard error is logged, and its end explains a crash. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#define PLUGIN_EXTRA_FD 3

struct plugin;

/* argv[0] is looked for in PATH. `extra_fd`, unless negative, becomes its PLUGIN_EXTRA_FD. It is
 * stopped with `arena` at the latest. */
struct plugin *plugin_start(struct arena *arena, const char *const *argv, int extra_fd,
                            struct error *err);
/* Ends its input, and kills it if it then lingers. May be repeated. */
void plugin_stop(struct plugin *plugin);
bool plugin_is_running(const struct plugin *plugin);

/* Sends `message`, and returns the next map that the program prints. A `timeout_ms` of -1 is none.
 * After a failure the program is stopped. */
struct value *plugin_exchange(struct plugin *plugin, const struct value *message, int timeout_ms,
                              struct error *err);
