#include "router/access/caller.h"

#include "router/background.h"
#include "router/master.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>

enum {
    USER_MAX_BYTES = 256,
    ENTRY_FIRST_BYTES = 4096,
    ENTRY_MAX_BYTES = 64 << 20, /* A group's entry lists all its members. */
};

/* A look at the system's user database, in a thread. */
struct account {
    struct arena *arena;
    uid_t uid;
    const char *name; /* Given in place of `uid`, or else found. */
    struct value *groups;
};

static void add_group(struct account *account, gid_t gid) {
    struct group entry, *found = NULL;
    for (size_t size = ENTRY_FIRST_BYTES; size <= ENTRY_MAX_BYTES; size *= 4) {
        CLEANUP(freep) char *space = xmalloc(size);
        if (getgrgid_r(gid, &entry, space, size, &found) == ERANGE)
            continue;
        if (found)
            value_append(account->groups, value_text(account->arena, found->gr_name));
        return;
    }
}

static void look_up(void *state) {
    struct account *account = state;
    struct passwd entry, *found = NULL;
    char space[4 * ENTRY_FIRST_BYTES];
    if (account->name)
        getpwnam_r(account->name, &entry, space, sizeof space, &found);
    else
        getpwuid_r(account->uid, &entry, space, sizeof space, &found);
    if (!found)
        return;
    account->name = arena_printf(account->arena, "%s", found->pw_name);
    int count = NGROUPS_MAX;
    CLEANUP(freep) gid_t *gids = xcalloc(NGROUPS_MAX, sizeof *gids);
    if (getgrouplist(account->name, found->pw_gid, gids, &count) >= 0)
        for (int i = 0; i < count; i++)
            add_group(account, gids[i]);
}

static void release_account(void *state) {
    arena_free(((struct account *)state)->arena);
}

struct inquest {
    struct request *request;
    struct background *thread; /* NULL once it is done. */
    struct policy_user found;  /* With no name if there is no such account. */
};

static void on_found(void *data, void *state) {
    struct inquest *inquest = data;
    const struct account *account = state;
    struct arena *arena = inquest->request->arena;
    inquest->thread = NULL;
    inquest->found.name = account->name ? arena_printf(arena, "%s", account->name) : NULL;
    inquest->found.groups = value_copy(arena, account->groups);
    request_wake(inquest->request);
}

static void cancel_inquest(void *inquest) {
    background_cancel(((struct inquest *)inquest)->thread);
}

static int start_inquest(struct request *request, const char *name, struct error *err) {
    const struct master *master = request->server;
    struct arena *arena = arena_new();
    struct account *account = arena_alloc(arena, sizeof *account);
    *account = (struct account){arena, request->uid, name ? arena_printf(arena, "%s", name) : NULL,
                                value_list(arena)};
    struct inquest *inquest = request->state = arena_alloc(request->arena, sizeof *inquest);
    inquest->request = request;
    inquest->thread = background_start(master->pump->base, look_up, release_account, account,
                                       on_found, inquest, err);
    arena_defer(request->arena, cancel_inquest, inquest);
    return inquest->thread ? REPLY_GOES_ON : -1;
}

static int restrict_to(struct request *request, const struct value *permissions,
                       struct error *err) {
    const struct conf *conf = ((const struct master *)request->server)->conf;
    struct caller *caller = request->caller;
    if (policy_bars_user(conf, caller->user))
        return error_set(err, "publisher_acl_blacklist bars the user %s", caller->user.name);
    if (!permissions->list.len)
        return error_set(err, "the user %s has no permissions", caller->user.name);
    caller->permissions = value_copy(request->arena, permissions);
    caller->acl = acl_new(request->arena, caller->permissions,
                          value_copy(request->arena, conf->nodegroups), err);
    return caller->acl ? 0 : error_wrap(err, "the permissions of %s", caller->user.name);
}

/* `name` is that of somebody who came by sudo, or NULL for the process's own user. */
static int identify_account(struct request *request, const char *name, struct error *err) {
    const struct conf *conf = ((const struct master *)request->server)->conf;
    const struct inquest *inquest = request->state;
    if (!inquest)
        return start_inquest(request, name, err);
    if (inquest->thread)
        return REPLY_GOES_ON;
    request->state = NULL;
    if (!inquest->found.name)
        return error_set(err, "this machine has no account for uid %u", (unsigned)request->uid);
    request->caller->user.groups = inquest->found.groups;
    if (!name)
        request->caller->user.name = inquest->found.name;
    return restrict_to(
        request, policy_permissions(request->arena, policy_acl(conf), inquest->found, false), err);
}

static bool is_name(const struct value *name) {
    return value_is(name, VALUE_STR) && name->str.len && name->str.len <= USER_MAX_BYTES &&
           strlen(name->str.data) == name->str.len;
}

/* Rights are never the default: an `as` that states none is refused. */
static int identify_as(struct request *request, const struct value *as, struct error *err) {
    const struct value *user = value_get(as, "user"), *groups = value_get(as, "groups");
    const struct value *permissions = value_get(as, "permissions");
    if (!is_name(user) || (groups && groups->type != VALUE_LIST))
        return error_set(err, "`as` needs a user of 1 to %d bytes, and any groups in a list",
                         USER_MAX_BYTES);
    struct policy_user who = request->caller->user = (struct policy_user){user->str.data, groups};
    if (value_is(permissions, VALUE_MAP))
        permissions = policy_permissions(request->arena, permissions, who, true);
    if (value_is(permissions, VALUE_LIST))
        return restrict_to(request, permissions, err);
    if (!permissions && value_truthy(value_get(as, "unrestricted")))
        return 0;
    return error_set(err, "`as` needs permissions, in a list or in a map by user");
}

static int identify_trusted(struct request *request, struct error *err) {
    const struct master *master = request->server;
    const struct value *as = value_get(request->fields, "as");
    const struct value *sudo_user = value_get(request->fields, "sudo_user");
    request->caller->user.name = request->uid == 0 ? "root" : master->user;
    if (as)
        return identify_as(request, as, err);
    if (!is_name(sudo_user))
        return 0;
    request->caller->user.name = arena_printf(request->arena, "sudo_%s", sudo_user->str.data);
    bool is_bound =
        request->state ||
        (value_truthy(value_get(master->conf->settings, "sudo_acl")) && policy_acl(master->conf));
    return is_bound && !value_is_text(sudo_user, "root")
               ? identify_account(request, sudo_user->str.data, err)
               : 0;
}

int caller_identify(struct request *request, struct error *err) {
    if (!request->caller)
        request->caller = arena_alloc(request->arena, sizeof *request->caller);
    if (request_is_trusted(request))
        return identify_trusted(request, err);
    request->caller->user.name = arena_printf(request->arena, "uid %u", (unsigned)request->uid);
    int status = identify_account(request, NULL, err);
    if (status == 0 && value_get(request->fields, "as"))
        return error_set(err, "only root and the master's own user may act for another");
    return status;
}
