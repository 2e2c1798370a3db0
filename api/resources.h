/* The routes that run commands, or show agents, jobs, keys and the tree. docs/api.md has each. */
#pragma once
#include "api/call.h"

int root_get(struct api_call *call);
int root_post(struct api_call *call);
int minions_get(struct api_call *call);
int minions_post(struct api_call *call);
int jobs_get(struct api_call *call);
int job_get(struct api_call *call);
int keys_get(struct api_call *call);
int topology_get(struct api_call *call);
int topology_node_get(struct api_call *call);
