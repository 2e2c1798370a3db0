/* The process in which a master runs a runner for somebody else: see router/requests_run.c. */
#pragma once

/* Takes one order from its socket, answers it, and returns the exit code. */
int runner_worker_main(void);
