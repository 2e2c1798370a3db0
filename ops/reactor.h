/* `mangrove reactor`, which only a master starts: see router/events/reactor_host.h. */
#pragma once

/* Returns the exit status. */
int reactor_main(void);
