/* Passwords checked by PAM. Its modules may hang, crash or be unsafe among threads, so each check
 * has a process of its own. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* The first argument with which salt-api starts itself for a check. */
#define PAM_WORKER_WORD "pam-worker"

/* Blocks. 1 if the password is right and the account may be used, when the user's groups are added
 * to the list `groups`; 0 if not; -1 if PAM gave no answer. */
int pam_check(const char *service, const char *user, const char *password, struct value *groups,
              struct error *err);
/* Reads "USER\0PASSWORD", prints a group on each line, and returns the exit code. */
int pam_worker_main(const char *service);
