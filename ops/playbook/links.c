#include "ops/playbook/links.h"

#include "base/open_files.h"
#include "render/playbook/words.h"

#include <sys/param.h>
#include <sys/queue.h>

enum {
    MAX_IN_FLIGHT = 1000,
    SPARE_FDS = 64,
    /* Tasks that many hosts delegate to one. sshd drops logins past ten at once. */
    MAX_PER_HOST = 8,
    MAX_LOCAL = 64,
};

enum way {
    WAY_LOCAL,
    WAY_AGENT,
    WAY_SSH
};

/* The connections to one place. */
struct pool {
    struct link *idle;
    size_t busy;
};

struct link {
    struct connection *connection; /* NULL once it is closed. */
    struct pool *pool;
    struct link *next_idle;
    TAILQ_ENTRY(link) in_open;
};

struct links {
    struct playbook_run *run;
    struct value *pools;  /* By destination. */
    struct value *agents; /* By name, whether the tree has one. NULL until the master is asked. */
    struct session *master;
    TAILQ_HEAD(, link) open;
    size_t open_count, capacity, max_open;
};

static void close_link(struct links *links, struct link *link) {
    link->connection->kind->free(link->connection);
    link->connection = NULL;
    TAILQ_REMOVE(&links->open, link, in_open);
    links->open_count--;
}

void links_reset(struct links *links) {
    for (struct link *link = TAILQ_FIRST(&links->open), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_open);
        close_link(links, link);
    }
}

static void release(void *links) {
    links_reset(links);
}

struct links *links_new(struct playbook_run *run) {
    struct arena *arena = run->project->arena;
    struct links *links = arena_alloc(arena, sizeof *links);
    size_t limit = open_files_allow(SIZE_MAX);
    size_t max_open = (MAX(limit, 2 * SPARE_FDS) - SPARE_FDS) / CONNECTION_MAX_FDS;
    *links = (struct links){run, value_map(arena), .capacity = MIN(max_open, MAX_IN_FLIGHT),
                            .max_open = max_open};
    TAILQ_INIT(&links->open);
    arena_defer(arena, release, links);
    return links;
}

size_t links_capacity(const struct links *links) {
    return links->capacity;
}

/* Asks about the whole play at once. Without a master, no host has an agent. */
static void ask_for_agents(struct links *links, const char *name) {
    struct playbook_run *run = links->run;
    struct arena *arena = run->project->arena;
    struct value *names = value_list(arena);
    for (size_t i = 0; i <= run->hosts.len; i++) {
        const char *each = i < run->hosts.len ? run->hosts.items[i]->name : name;
        if (!value_get(links->agents, each))
            value_append(names, value_text(arena, each));
        value_set_bool(links->agents, each, value_truthy(value_get(links->agents, each)));
    }
    if (!links->master)
        return;
    struct value *request = master_request(links->master, "agents"), *found = NULL;
    value_set(request, "names", names);
    if ((!links->master->client && master_connect(links->master, CLIENT_RUNNING_MASTER) < 0) ||
        !(found = master_call(links->master, request))) {
        project_warn(run->project, "no host is reached through its agent: %s",
                     links->master->err->text);
        links->master = NULL;
    }
    for (size_t i = 0; i < items_of(found).len; i++)
        value_set_bool(links->agents, value_get_text(found->list.items[i], "name", ""), true);
}

static bool has_agent(struct links *links, const char *name) {
    if (!links->agents) {
        links->agents = value_map(links->run->project->arena);
        links->master = links->run->watcher.find_master(links->run->watcher.data);
    }
    if (!value_get(links->agents, name))
        ask_for_agents(links, name);
    return links->master && flag_of(links->agents, name);
}

static int choose_way(struct links *links, struct vars *vars, enum way *way, struct error *err) {
    const char *name = vars->project->settings.transport;
    if (step_setting(vars, "ansible_connection", "connection", &name, err) < 0)
        return -1;
    struct str given = str_of(name ? strrchr(name, '.') ?: name : "smart");
    given = str_slice(given, given.data[0] == '.', given.len);
    if (str_is(given, "smart"))
        *way = has_agent(links, vars->host->name) ? WAY_AGENT : WAY_SSH;
    else if (words_include("local ssh paramiko paramiko_ssh", given))
        *way = str_is(given, "local") ? WAY_LOCAL : WAY_SSH;
    else
        return error_set(err, "the connection '%s' is not supported", name);
    return 0;
}

static int read_target(struct vars *vars, struct connection_target *target, struct error *err) {
    const struct playbook_settings *settings = &vars->project->settings;
    const char *port = NULL, *checks = settings->host_key_checking ? "yes" : "no";
    const char *args[] = {settings->ssh_args, settings->ssh_common_args, settings->ssh_extra_args};
    *target = (struct connection_target){
        vars->host->name,
        vars->host->name,
        .user = value_get_text(vars->task->play->root->keywords, "user", settings->remote_user),
        settings->password,
        settings->private_key_file,
        .port = settings->remote_port,
        .timeout_s = settings->timeout};
    const struct {
        const char *variables, *keyword, **text;
    } rows[] = {
        {"ansible_ssh_host ansible_host", NULL, &target->address},
        {"ansible_ssh_port ansible_port", "port", &port},
        {"ansible_ssh_user ansible_user", "remote_user", &target->user},
        {"ansible_ssh_password ansible_ssh_pass ansible_password", NULL, &target->password},
        {"ansible_ssh_private_key_file ansible_private_key_file", NULL, &target->private_key_file},
        {"ansible_ssh_host_key_checking ansible_host_key_checking", NULL, &checks},
        {"ansible_ssh_args", NULL, &args[0]},
        {"ansible_ssh_common_args", NULL, &args[1]},
        {"ansible_ssh_extra_args", NULL, &args[2]},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (step_setting(vars, rows[i].variables, rows[i].keyword, rows[i].text, err) < 0)
            return -1;
    if (port && !str_to_int(str_of(port), &target->port))
        return error_set(err, "the port must be a number, not '%s'", port);
    target->skips_host_key_check = words_boolean(value_text(vars->arena, checks)) == 0;
    if (args[0] || args[1] || args[2])
        target->ssh_args =
            arena_printf(vars->arena, "%s %s %s", args[0] ?: "", args[1] ?: "", args[2] ?: "");
    return 0;
}

static struct pool *pool_of(struct links *links, enum way way, const struct connection_target *t) {
    struct arena *arena = links->run->project->arena;
    CLEANUP(freep)
    char *key = xasprintf("%d\n%s\n%s\n%s\n%lld\n%s\n%s\n%s\n%d", way, t->name, t->address ?: "",
                          t->user ?: "", (long long)t->port, t->private_key_file ?: "",
                          t->password ?: "", t->ssh_args ?: "", t->skips_host_key_check);
    if (!value_get(links->pools, key))
        value_set(links->pools, key,
                  value_object(arena, NULL, arena_alloc(arena, sizeof(struct pool))));
    return value_get(links->pools, key)->object.data;
}

/* The list of open links has those in use last, so the first is idle if any is. */
static struct link *take_link(struct links *links, struct pool *pool) {
    struct link *link = pool->idle;
    if (link)
        pool->idle = link->next_idle;
    else
        link = arena_alloc(links->run->project->arena, sizeof *link);
    link->pool = pool;
    if (link->connection)
        TAILQ_REMOVE(&links->open, link, in_open);
    else if (links->open_count >= links->max_open)
        close_link(links, TAILQ_FIRST(&links->open));
    return link;
}

static void give_back(struct links *links, struct link *link) {
    if (link->connection) {
        TAILQ_REMOVE(&links->open, link, in_open);
        TAILQ_INSERT_HEAD(&links->open, link, in_open);
    }
    link->next_idle = link->pool->idle;
    link->pool->idle = link;
    link->pool->busy--;
}

enum link_outcome links_send(struct links *links, struct step *step, struct link **sent,
                             struct error *err) {
    struct vars vars = step_target_vars(step);
    enum way way;
    if (choose_way(links, &vars, &way, err) < 0)
        return LINK_FAILED;
    struct connection_target target = {.name = way == WAY_LOCAL ? vars.project->folder
                                                                : vars.host->name};
    if (way == WAY_SSH && read_target(&vars, &target, err) < 0)
        return LINK_FAILED;
    struct pool *pool = pool_of(links, way, &target);
    if (pool->busy >= (way == WAY_LOCAL ? MAX_LOCAL : MAX_PER_HOST))
        return LINK_BUSY;
    struct link *link = take_link(links, pool);
    pool->busy++;
    if (!link->connection) {
        link->connection = way == WAY_LOCAL   ? connection_local_new(target.name)
                           : way == WAY_AGENT ? connection_agent_new(links->master, target.name)
                                              : connection_ssh_new(&target, err);
        links->open_count += link->connection != NULL;
    }
    if (link->connection) {
        TAILQ_INSERT_TAIL(&links->open, link, in_open);
        if (link->connection->kind->start(link->connection, step->request, err) == 0) {
            *sent = link;
            return LINK_SENT;
        }
        close_link(links, link);
    }
    give_back(links, link);
    return LINK_UNREACHABLE;
}

size_t links_waits_for(struct link *link, struct pollfd fds[CONNECTION_MAX_FDS]) {
    return link->connection->kind->waits_for(link->connection, fds);
}

int links_receive(struct links *links, struct link *link, struct arena *arena,
                  struct value **result, struct error *err) {
    int arrived = link->connection->kind->advance(link->connection, arena, result, err);
    if (arrived < 0)
        close_link(links, link);
    if (arrived)
        give_back(links, link);
    return arrived;
}
