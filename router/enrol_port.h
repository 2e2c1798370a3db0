/* The port where children present their keys. It is all that an unknown key can reach, so each
 * exchange is small and brief, and their number and rate are limited. */
#pragma once
#include "proto/enrol.h"

#include <event2/event.h>

struct enrol_port;

/* Judges a request whose signature holds, and fills in the verdict but for its own. */
typedef void enrol_judge(void *data, const struct message *request, struct message *verdict);

struct enrol_port *enrol_port_new(struct event_base *base, const char *interface, int number,
                                  const struct identity *identity, enrol_judge *judge, void *data,
                                  struct error *err);
void enrol_port_free(struct enrol_port *port); /* NULL is a no-op. */
/* Connections beyond this many a second wait in the kernel's backlog. */
void enrol_port_set_rate(struct enrol_port *port, int64_t per_second);
/* Enrolment is also paced by this, since handshakes cost more than it does. Were children sent on
 * faster than the link port takes them, they would give up in its queue and return, and none would
 * get in. */
void enrol_port_link_arrived(struct enrol_port *port);
