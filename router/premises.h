/* What a daemon needs of its machine before it starts: its folders, its lock and its user. */
#pragma once
#include "conf/conf.h"

/* Makes the node's folders, takes the lock that keeps a second process off its stores, and returns
 * the lock's descriptor. Fails with EWOULDBLOCK if another process still holds it after `wait_ms`,
 * or after a minute if that one is leaving. It touches the file while it waits, so that a holder
 * can know to yield. Folders in a newer format are refused. */
int premises_lock(const struct conf *conf, int64_t wait_ms, struct error *err);
/* Tells a successor that the lock will soon be free. */
void premises_leaving(int lock);
bool premises_are_locked(const struct conf *conf);
/* For a command that writes in the pki folder: root becomes the folder's owner, so that the daemon
 * can read what it leaves there. */
int premises_act_as_owner(const struct conf *conf, struct error *err);
/* If `user` names somebody else, hands them the folders and the log, if that is not NULL, and
 * becomes that user for good. */
int premises_become(const struct conf *conf, const char *user, const char *log_file,
                    struct error *err);
