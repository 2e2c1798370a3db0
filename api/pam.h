/* Passwords checked by PAM. Its modules may hang, crash or be unsafe among threads, so each check
 * has a process of its own. */
#pragma once
#include "api/tokens.h"
#include "base/error.h"

/* The first argument with which salt-api starts itself for a check. */
#define PAM_WORKER_WORD "pam-worker"

/* Blocks. 1 if the password is right and the account may be used; 0 if not; -1 if PAM gave no
 * answer. On success the login gets its groups, and the system's own spelling of its user's name,
 * so that no other spelling gets past a rule that names them. */
int pam_check(struct arena *arena, const char *service, struct login *login, const char *password,
              struct error *err);
/* Reads "USER\0PASSWORD", prints that name and then each group on a line, and returns the exit
 * code.
 */
int pam_worker_main(const char *service);
