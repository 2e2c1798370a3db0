/* What a daemon needs of its machine before it starts: its folders, its user and its lock. */
#pragma once
#include "conf/conf.h"

/* Makes the node's folders and, if `log_file` is not NULL, its log. Then, if `user` names somebody
 * else, hands them over and becomes that user for good. */
int premises_enter(const struct conf *conf, const char *user, const char *log_file,
                   struct error *err);
/* Takes the lock that keeps a second process off the node's stores, and returns its descriptor.
 * Fails with EWOULDBLOCK if another process still holds it after `wait_ms`. */
int premises_lock(const struct conf *conf, int64_t wait_ms, struct error *err);
bool premises_are_locked(const struct conf *conf);
