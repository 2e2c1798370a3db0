/* One try at finding a parent and enrolling with it: resolves its name afresh, then asks each of
 * its addresses in turn until one answers. */
#pragma once
#include "proto/enrol.h"
#include "router/net.h"

#include <event2/event.h>

/* Valid during the callback. */
struct enrolment_outcome {
    const char *problem; /* NULL if a parent gave a verdict. */
    struct endpoint endpoint;
    struct message verdict;
};

struct enrolment;

/* Calls `done` once, from the loop. The caller frees the enrolment, from `done` if it likes. */
struct enrolment *enrolment_new(struct event_base *base, const char *host, int port,
                                struct applicant applicant,
                                void (*done)(void *data, const struct enrolment_outcome *outcome),
                                void *data);
void enrolment_free(struct enrolment *enrolment); /* NULL is a no-op. */

struct bufferevent;
/* For both ends: moves the next whole message from the stream into `message`. Returns as
 * enrol_unframe does. */
int enrolment_take_message(struct bufferevent *stream, struct buf *message, struct error *err);
