/* Passes a local `mine_get` up to the top, and its answer back. */
#pragma once
#include "router/content/exchange.h"
#include "router/local.h"

/* `toward` is the id of a master whose path is preferred, or 0. */
int mine_request_ask(struct exchange *exchange, int64_t toward, struct request *request,
                     struct error *err);
