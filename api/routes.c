#include "api/routes.h"

#include "api/events.h"
#include "api/login.h"
#include "api/metrics.h"
#include "api/page.h"
#include "api/resources.h"

/* clang-format off */
const struct route routes[] = {
    {"GET",  "/login",     ROUTE_PUBLIC,      .handle = login_get},
    {"POST", "/login",     ROUTE_CREDENTIALS, .handle = login_post},
    {"POST", "/logout",    ROUTE_CREDENTIALS, .handle = logout_post},
    {"POST", "/token",     ROUTE_CREDENTIALS, .handle = token_post},
    {"POST", "/run",       ROUTE_CREDENTIALS, .handle = root_post, .needs = "each function"},
    {"GET",  "/",          ROUTE_USER, .handle = root_get},
    {"POST", "/",          ROUTE_USER, .handle = root_post, .needs = "each function"},
    {"GET",  "/minions",   ROUTE_USER, .handle = minions_get, .needs = "grains.items"},
    {"GET",  "/minions/*", ROUTE_USER, .handle = minions_get, .needs = "grains.items"},
    {"POST", "/minions",   ROUTE_USER, .handle = minions_post, .needs = "each function"},
    {"GET",  "/jobs",      ROUTE_USER, .handle = jobs_get},
    {"GET",  "/jobs/*",    ROUTE_USER, .handle = job_get, .needs = "the job, or @jobs"},
    {"GET",  "/keys",      ROUTE_USER, .handle = keys_get, .needs = "key.list_all"},
    {"GET",  "/keys/*",    ROUTE_USER, .handle = keys_get, .needs = "key.finger"},
    {"GET",  "/events",    ROUTE_USER, .handle = events_get, .takes_token_in_query = true},
    {"POST", "/hook",      ROUTE_USER, .handle = hook_post, .needs = "event.send"},
    {"POST", "/hook/*",    ROUTE_USER, .handle = hook_post, .needs = "event.send"},
    {"GET",  "/topology",  ROUTE_USER, .handle = topology_get, .needs = "manage.status"},
    {"GET",  "/topology/*", ROUTE_USER, .handle = topology_node_get, .needs = "manage.status"},

    {"GET",  "/app",               ROUTE_PUBLIC, .handle = page_file_get},
    {"GET",  "/app/*",             ROUTE_PUBLIC, .handle = page_file_get},
    {"GET",  "/page/user",         ROUTE_USER,   .handle = page_user_get},
    {"GET",  "/page/search",       ROUTE_USER,   .handle = page_search_get},
    {"GET",  "/page/map",          ROUTE_USER,   page_map_get,     .needs = "manage.status"},
    {"GET",  "/page/relay",        ROUTE_USER,   page_relay_get,   .needs = "manage.status"},
    {"GET",  "/page/agent/run",    ROUTE_USER,   page_run_get,     .needs = "jobs.lookup_jid"},
    {"GET",  "/page/agent/grains", ROUTE_USER,   page_grains_get,  .needs = "cache.grains"},
    {"GET",  "/page/jobs",         ROUTE_USER,   .handle = page_jobs_get},
    {"GET",  "/page/job",          ROUTE_USER,   page_job_get,     .needs = "jobs.lookup_jid"},
    {"GET",  "/page/keys",         ROUTE_USER,   page_keys_get,    .needs = "key.list_all"},
    {"POST", "/page/keys/accept",  ROUTE_USER,   page_accept_post, .needs = "key.accept"},

    {"GET",  "/metrics",   ROUTE_USER,        metrics_get, .needs = "manage.status"},
    {"GET",  "/health",    ROUTE_USER,        health_get,  .needs = "manage.status"},

    {0},
};
/* clang-format on */

static bool path_matches(const char *pattern, struct str path, struct str *rest) {
    struct str fixed = str_of(pattern);
    *rest = STR("");
    if (!str_ends_with(fixed, STR("*")))
        return str_equal(path, fixed);
    fixed.len--;
    if (path.len == fixed.len || !str_starts_with(path, fixed))
        return false;
    *rest = str_slice(path, fixed.len, path.len);
    return true;
}

int routes_find(struct api_call *call, const char *method, struct str path) {
    CLEANUP(buf_free) struct buf allowed = {0};
    path.len -= path.len > 1 && str_ends_with(path, STR("/"));
    for (const struct route *route = routes; route->path; route++) {
        struct str rest;
        if (!path_matches(route->path, path, &rest))
            continue;
        if (strcmp(route->method, method) == 0) {
            call->route = route;
            call->rest = arena_str(call->arena, rest).data;
            return 0;
        }
        buf_printf(&allowed, "%s%s", allowed.len ? ", " : "", route->method);
    }
    if (!allowed.len)
        return api_refuse(call, STATUS_NOT_FOUND, "there is no such route");
    value_set_text(call->reply_headers, "Allow", buf_text(&allowed));
    return api_refuse(call, STATUS_BAD_METHOD, "this route takes only %s", buf_text(&allowed));
}
