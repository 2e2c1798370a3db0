/* The clients that run jobs on agents. Each takes one command's map, appends to the list `returns`
 * what Salt's client of that name gives, and on failure sets the call's error. */
#pragma once
#include "api/call.h"

int local_run(struct api_call *call, struct value *command, struct value *returns);
int local_run_async(struct api_call *call, struct value *command, struct value *returns);
int local_run_batch(struct api_call *call, struct value *command, struct value *returns);
int local_run_subset(struct api_call *call, struct value *command, struct value *returns);
