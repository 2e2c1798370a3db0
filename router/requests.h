/* The requests that a master answers on its local socket. docs/local-api.md describes each. */
#pragma once
#include "router/access/guard.h"
#include "router/master.h"

/* Looks the request's `op` up in the table, and runs it if the caller may. A step that
 * follows has `request->caller`. */
request_step requests_dispatch;

/* requests_jobs.c */
request_step request_match, request_publish, request_cancel;
/* Selects the request's target. It uses `request->state`, and may return REPLY_GOES_ON. */
int request_resolve(struct request *request, struct selection *selection, struct error *err);

/* reports/ */
request_step request_report, request_inventory;

/* requests_content.c */
request_step request_files, request_blob, request_agents;

/* requests_history.c */
request_step request_watch, request_job, request_jobs;
/* Turns the request into a watch of a job that is about to be issued. A `direct` one gets rows as
 * they are written, for as long as it keeps up; others get them once they are stored. */
void watch_begin(struct request *request, int64_t jid, bool direct);
void watches_on_row(struct master *master, int64_t jid, struct str row);
/* Live lines go at once to the watches that asked to `follow`, and that have room. */
void watches_on_output(void *master, int64_t jid, struct str address, struct str lines);
void watches_on_settled(struct master *master, int64_t jid);

/* history/ */
request_step request_uncopied, request_job_rights;

/* requests_events.c */
request_step request_listen, request_fire, request_mine_get;

/* requests_keys.c */
request_step request_keys, request_change_keys, request_rotate_key, request_release_name;

/* requests_orchestration.c */
request_step request_orchestration_began, request_orchestration_ended;

/* requests_run.c */
request_step request_run, request_permissions;

/* requests_tree.c */
request_step request_topology, request_node, request_locate;

int request_jid(const struct request *request, int64_t *jid, struct error *err);
/* Ends the reply with `item`, if that is not NULL, once all that `db` has been given is stored. */
int request_finish_when_stored(struct request *request, struct db *db, const struct value *item,
                               struct error *err);
