/* What the topology page asks about the tree, about one relay, about one agent, and to find agents.
 */
#include "api/page.h"

#include <sys/param.h>

enum {
    MAX_DRAWN_AGENTS = 120, /* A larger fleet has only its relays on the map. */
    DRAWN_AGENTS_PER_RELAY = 12,
    MAX_AGENTS = 1000,
    MAX_MATCHES = 20,
    NAMES_PER_REQUEST = 10000, /* So that none holds the master up. */
};

static const char *asked(const struct api_call *call, const char *key) {
    return value_get_text(call->query, key, "");
}

int page_user_get(struct api_call *call) {
    struct value *reply = value_map(call->arena);
    value_set_text(reply, "user", call->login.user);
    return api_reply(call, reply);
}

static struct value *drawn_places(struct session *session) {
    struct value *request = master_request(session, "topology");
    struct value *places = master_call(session, request);
    const struct value *top = places ? places->list.items[0] : NULL;
    int64_t agents = value_get_int(top, "agents_up", 0) + value_get_int(top, "agents_down", 0);
    if (!agents || agents > MAX_DRAWN_AGENTS)
        return places;
    value_set_int(request, "max_agents", DRAWN_AGENTS_PER_RELAY);
    return master_call(session, request);
}

int page_map_get(struct api_call *call) {
    struct session *session = &call->session;
    struct value *places = drawn_places(session);
    struct value *reply =
        places ? master_call_one(session, master_request(session, "stats"), VALUE_MAP) : NULL;
    if (reply)
        value_set(reply, "places", places);
    return api_reply(call, reply);
}

/* The path of its children. */
static const char *id_of_place(struct arena *arena, const struct value *place) {
    const char *path = value_get_text(place, "path", NULL);
    return path ? arena_printf(arena, "%s%s/", path, value_get_text(place, "name", "")) : "";
}

int page_relay_get(struct api_call *call) {
    const char *path = asked(call, "path");
    const char *limit_text = value_get_text(call->query, "limit", "0");
    int64_t limit;
    if (!str_to_int(str_of(limit_text), &limit) || limit < 0 || limit > MAX_AGENTS)
        return api_refuse(call, STATUS_BAD_REQUEST, "limit must be from 0 to %d", MAX_AGENTS);
    /* No relay has the empty name, so that subtree is this master alone. */
    struct str name = STR("");
    for (struct str rest = str_of(path), hop; str_next_field(&rest, '/', &hop);)
        name = hop;
    struct value *request = master_request(&call->session, "topology");
    value_set_str(request, "subtree", name);
    value_set_int(request, "max_agents", limit);
    const struct value *reply = master_call(&call->session, request);
    struct items places = items_of(reply);
    for (size_t i = 0; i < places.len; i++)
        if (strcmp(id_of_place(call->arena, places.at[i]), path) == 0)
            return api_reply(call, places.at[i]);
    return reply ? api_refuse(call, STATUS_NOT_FOUND, "no relay has that path") : -1;
}

struct value *page_locate(struct session *session, struct items names) {
    struct value *all = value_list(session->arena);
    for (size_t at = 0; at < names.len;) {
        struct value *request = master_request(session, "locate");
        struct value *piece = value_list(session->arena);
        while (at < names.len && piece->list.len < NAMES_PER_REQUEST)
            value_append(piece, names.at[at++]);
        value_set(request, "addresses", piece);
        const struct value *found = master_call_one(session, request, VALUE_LIST);
        if (!found)
            return NULL;
        for (size_t i = 0; i < found->list.len; i++)
            value_append(all, found->list.items[i]);
    }
    return all;
}

/* A plain word is looked for anywhere in a name. Anything else is a compound target. */
static struct value *match_request(struct session *session, const char *text) {
    struct value *request = master_request(session, "match");
    bool is_word = !strpbrk(text, "*?[@ ");
    value_set_text(request, "tgt_type", is_word ? "glob" : "compound");
    value_set_text(request, "tgt", is_word ? arena_printf(session->arena, "*%s*", text) : text);
    return request;
}

/* "web1" must be found among web10 to web19999. */
static void bring_forward(struct items names, const char *exact) {
    for (size_t i = 0; i < names.len; i++) {
        struct value *name = names.at[i];
        if (value_is_text(name, exact)) {
            memmove(names.at + 1, names.at, i * sizeof *names.at);
            names.at[0] = name;
        }
    }
}

int page_search_get(struct api_call *call) {
    struct session *session = &call->session;
    const struct value *match =
        master_call_one(session, match_request(session, asked(call, "q")), VALUE_MAP);
    if (!match)
        return -1;
    struct items names = items_of(value_get(match, "names"));
    struct value *reply = value_map(call->arena), *agents = value_list(call->arena);
    value_set_int(reply, "total", (int64_t)names.len);
    value_set(reply, "agents", agents);
    bring_forward(names, asked(call, "q"));
    names.len = MIN(names.len, (size_t)MAX_MATCHES);
    const struct value *found =
        page_locate(session, *asked(call, "paths") ? names : (struct items){0});
    if (!found)
        return -1;
    for (size_t i = 0; i < names.len; i++) {
        struct value *agent = value_map(call->arena);
        struct items where = items_of(i < found->list.len ? found->list.items[i] : NULL);
        value_set(agent, "name", names.at[i]);
        if (where.len) {
            value_set(agent, "path", where.at[0]);
            value_set(agent, "up", where.at[1]);
        }
        value_append(agents, agent);
    }
    return api_reply(call, reply);
}

static struct value *list_of_name(const struct api_call *call) {
    struct value *names = value_list(call->arena);
    value_append(names, value_text(call->arena, asked(call, "name")));
    return names;
}

int page_run_get(struct api_call *call) {
    struct value *request = master_request(&call->session, "report");
    value_set_text(request, "tgt_type", "list");
    value_set(request, "tgt", list_of_name(call));
    value_set_bool(request, "detail", true);
    return api_reply(call, master_call(&call->session, request));
}

int page_grains_get(struct api_call *call) {
    struct value *request = master_request(&call->session, "agents");
    value_set(request, "names", list_of_name(call));
    value_set_bool(request, "grains", true);
    return api_reply(call, master_call(&call->session, request));
}
