/* What a monitoring system asks. docs/monitoring.md lists the metrics. */
#pragma once
#include "api/call.h"

/* Prometheus's text format. The number of series grows with the relays, never with the agents. */
int metrics_get(struct api_call *call);
/* {status, problems}, with 503 while the master can take no jobs. */
int health_get(struct api_call *call);
