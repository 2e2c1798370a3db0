/* Who a request on a master's socket is for, and with which permissions. */
#pragma once
#include "router/access/acl.h"
#include "router/access/policy.h"
#include "router/local.h"

/* Lives in the request's arena, and outlasts a reload. */
struct caller {
    struct policy_user user;   /* As jobs and the audit record name them. */
    struct acl *acl;           /* NULL for one who may do anything. */
    struct value *permissions; /* The list behind `acl`. */

    /* The rest is private to guard.c. */
    struct acl_call *calls; /* Of the job that is being asked for. */
    size_t call_count;
    bool sees_all_jobs, sees_all_events;
    int64_t judged_jid; /* The last job that an event was about, and whether it is theirs. */
    bool owns_judged;
};

/* Sets `request->caller`, and returns 0. The system's user database may be slow, so this can return
 * REPLY_GOES_ON: call it again when the request is woken. On failure the caller is set too, with
 * the best name that is known. */
int caller_identify(struct request *request, struct error *err);
