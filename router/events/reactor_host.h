/* The master's side of the reactor: listens for the tags of the `reactor` setting, and hands each
 * event to a process that renders and runs the reactions. The process is started for the first
 * event, and again if it dies. Events wait in the bus's backlog. */
#pragma once
#include "conf/conf.h"
#include "router/events/bus.h"

/* `mangrove reactor` gets the order [folder, settings], and then [packed event] for each event.
 * It answers each event with one byte, and ends when the master hangs up. */
#define REACTOR_FD 3

struct reactor_host;

RETURNS_NONNULL struct reactor_host *reactor_host_new(struct event_base *base, struct bus *bus);
void reactor_host_free(struct reactor_host *host);
/* `conf` is borrowed until the next is given. */
void reactor_host_configure(struct reactor_host *host, const struct conf *conf);
