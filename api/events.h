/* The routes that hear and fire events. */
#pragma once
#include "api/call.h"

int events_get(struct api_call *call);
int hook_post(struct api_call *call);
