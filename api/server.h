/* The HTTP server, as the role of a daemon. docs/api.md is its manual. */
#pragma once
#include "router/role.h"

extern const struct role role_api;
