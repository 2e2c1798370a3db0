/* Tells systemd that a daemon is ready: one datagram to the socket that $NOTIFY_SOCKET names. */
#pragma once

/* Takes the variable out of the environment, so that no job can speak for the daemon. Returns a
 * descriptor that the caller closes, or -1 if nobody listens. Call it before any thread starts. */
int readiness_open(void);
/* -1 is a no-op. */
void readiness_announce(int fd);
