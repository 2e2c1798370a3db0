/* The routes of the topology page. docs/topology-page.md lists their fields. Their replies stay
 * small whatever the size of the fleet. */
#pragma once
#include "api/call.h"

/* page_files.c */
int page_file_get(struct api_call *call);

/* page_fleet.c */
int page_user_get(struct api_call *call);
int page_map_get(struct api_call *call);
int page_relay_get(struct api_call *call);
int page_search_get(struct api_call *call);
int page_run_get(struct api_call *call);
int page_grains_get(struct api_call *call);
/* For each of `names`, [path, up], or null if the roster lacks it. NULL on failure. */
struct value *page_locate(struct session *session, struct items names);

/* page_jobs.c */
int page_jobs_get(struct api_call *call);
int page_job_get(struct api_call *call);

/* page_keys.c */
int page_keys_get(struct api_call *call);
int page_accept_post(struct api_call *call);
