/* Serves a stopped master's stores to one command. */
#pragma once
#include "conf/conf.h"

/* Runs in a child of the command. Takes the node's lock and answers on `fd` until that closes. A
 * failure is the answer to the first request. */
void offline_serve(const struct conf *conf, int fd);
