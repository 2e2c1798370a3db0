/* `mangrove history-copier`, which only a master starts: see router/history/copier_host.h. */
#pragma once

/* Returns the exit status, and only on failure. */
int copier_main(void);
