/* The port that children's links connect to: one ROUTER socket, with CURVE, for accepted keys only.
 */
#pragma once
#include "router/pump.h"

struct link_port;

/* `arrived` is called for each connection that gets as far as its first frame. */
struct link_port *link_port_new(struct pump *pump, const char *interface, int number,
                                void (*arrived)(void *data), void *data, struct error *err);
/* Ends every child's session. NULL is a no-op. */
void link_port_free(struct link_port *port);
/* False when another link would eat into the descriptors that are kept for everything else. */
bool link_port_has_room(const struct link_port *port);
size_t link_port_max_links(const struct link_port *port);
