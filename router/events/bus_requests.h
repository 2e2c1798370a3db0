/* The requests `listen` and `fire`, which a master's socket and an agent's both have. */
#pragma once
#include "router/events/bus.h"
#include "router/local.h"

int bus_request_listen(struct bus *bus, struct request *request, struct error *err);
int bus_request_fire(struct bus *bus, struct request *request, struct error *err);
