/* Prints the table of routes as JSON, for the test that tries each of them. */
#include "api/routes.h"
#include "base/json.h"

#include <stdio.h>

int main(void) {
    static const char *const access[] = {
        [ROUTE_USER] = "user", [ROUTE_CREDENTIALS] = "credentials", [ROUTE_PUBLIC] = "public"};
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf text = {0};
    struct value *rows = value_list(arena);
    for (const struct route *route = routes; route->path; route++) {
        struct value *row = value_map(arena);
        value_set_text(row, "method", route->method);
        value_set_text(row, "path", route->path);
        value_set_text(row, "access", access[route->access]);
        value_set_text(row, "needs", route->needs ?: "");
        value_append(rows, row);
    }
    json_add(&text, rows, NULL);
    return puts(buf_text(&text)) < 0;
}
