/* user: accounts. As in Salt, a dry run lists what it would change in its comment alone. */
#include "agent/fs/tree.h"
#include "agent/state.h"
#include "agent/system/accounts.h"
#include "agent/system/texts.h"
#include "base/password.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#define HIDDEN "XXX-REDACTED-XXX"
#define SECONDS_A_DAY 86400

/* Each argument on a password's age, and its key in the shadow entry. */
static const struct {
    const char *argument, *key;
} ages[] = {{"date", "lstchg"},     {"mindays", "min"},   {"maxdays", "max"},
            {"inactdays", "inact"}, {"warndays", "warn"}, {"expire", "expire"}};

struct present_args {
    struct user_spec user;
    struct arg_texts optional_groups;
    const char *password, *ages[COUNT_OF(ages)];
    struct value *password_lock;
    bool remove_groups, hash_password, enforce_password, empty_password;
    bool allow_uid_change, allow_gid_change;
};

#define PRESENT(field, kind, ...)                                                                  \
    ARG_ROW(#field, struct present_args, field, kind, kind##_FIELD, __VA_ARGS__)
#define AGE(text, index, doc) ARG_AS(text, struct present_args, ages[index], ARG_TEXT, doc)

static const struct arg_spec present_spec[] = {
    ARG_INCLUDE(struct present_args, user, accounts_user_spec),
    PRESENT(optional_groups, ARG_TEXTS, "More groups, of which missing ones are passed over."),
    PRESENT(remove_groups, ARG_BOOL, "Leave the groups that are not listed.", .fallback = "True"),
    PRESENT(password, ARG_TEXT, "The password's hash."),
    PRESENT(hash_password, ARG_BOOL, "`password` is plain text, to be hashed."),
    PRESENT(enforce_password, ARG_BOOL, "Also replace a password that is already set.",
            .fallback = "True"),
    PRESENT(empty_password, ARG_BOOL, "Let the user log in without a password."),
    PRESENT(password_lock, ARG_ANY, "Whether the password is locked."),
    PRESENT(allow_uid_change, ARG_BOOL, "Let the uid of an existing user change."),
    PRESENT(allow_gid_change, ARG_BOOL, "Let the primary group of an existing user change."),
    AGE("date", 0, "The day of the password's last change: days since 1970, or YYYY-MM-DD."),
    AGE("mindays", 1, "The fewest days between changes of password."),
    AGE("maxdays", 2, "The most days between changes of password."),
    AGE("inactdays", 3, "Days from the password's expiry until the account is locked."),
    AGE("warndays", 4, "Days of warning before the password expires."),
    AGE("expire", 5, "The day that the account expires, like `date`. -1 for never."),
    ARG_IGNORE("win_homedrive"),
    ARG_IGNORE("win_profile"),
    ARG_IGNORE("win_logonscript"),
    ARG_IGNORE("win_description"),
    {0},
};

/* How an existing account differs from the wanted one. */
struct drift {
    struct value *user, *shadow; /* As they are. */
    struct value *settings;      /* For accounts_set, in the order to apply them. */
    const char *missing_home;
    bool lock, unlock;
};

static void want(struct drift *drift, const struct value *current, const char *key,
                 const char *wanted) {
    const struct value *have = value_get(current, key);
    if (wanted && !(have && str_is(args_as_str(drift->settings->map.arena, have), wanted)))
        value_set_text(drift->settings, key, wanted);
}

static const char *primary_group(struct arena *arena, const struct value *user) {
    return accounts_group_name(arena, args_as_str(arena, value_get(user, "gid")).data);
}

static int compare_ids(struct arena *arena, const struct present_args *args, struct drift *drift,
                       struct error *err) {
    const char *gid = args->user.gid, *name = args->user.name;
    if (!gid && value_truthy(args->user.usergroup) && accounts_group(arena, name))
        gid = name;
    const struct value *group = gid ? accounts_group(arena, gid) : NULL;
    want(drift, drift->user, "uid", args->user.uid);
    want(drift, drift->user, "gid", group ? args_as_str(arena, value_get(group, "gid")).data : gid);
    const char *refused = value_get(drift->settings, "uid") && !args->allow_uid_change   ? "uid"
                          : value_get(drift->settings, "gid") && !args->allow_gid_change ? "gid"
                                                                                         : NULL;
    if (!refused)
        return 0;
    return error_set(err,
                     "the %s of %s is %" PRId64 ", not %s. Set allow_%s_change to change it; "
                     "files outside the home folder keep the old one",
                     refused, name, value_get_int(drift->user, refused, 0),
                     value_get_text(drift->settings, refused, ""), refused);
}

/* The names of `groups`, and of those `optional_groups` that exist. */
static struct value *listed_groups(struct arena *arena, const struct present_args *args) {
    struct value *names = value_list(arena), *required = texts_of_args(arena, args->user.groups);
    const struct value *all =
        texts_union(arena, required, texts_of_args(arena, args->optional_groups));
    for (size_t i = 0; i < all->list.len; i++) {
        const char *given = all->list.items[i]->str.data, *name = accounts_group_name(arena, given);
        if (name || texts_have(required, given))
            value_append(names, value_text(arena, name ? name : given));
    }
    return names;
}

static void compare_groups(struct arena *arena, const struct present_args *args,
                           struct drift *drift) {
    const struct value *listed = listed_groups(arena, args);
    if (!args->user.groups.items && !listed->list.len)
        return;
    /* Membership of the primary group is implied, before and after any change of it. */
    const char *gid = value_get_text(drift->settings, "gid", NULL);
    const char *old = primary_group(arena, drift->user);
    const char *primary = gid ? accounts_group_name(arena, gid) : old;
    struct value *implied = value_list(arena);
    value_append(implied, value_text(arena, primary ? primary : ""));
    const struct value *wanted = texts_without(arena, listed, implied);
    value_append(implied, value_text(arena, old ? old : ""));
    const struct value *have = texts_without(arena, value_get(drift->user, "groups"), implied);
    wanted = texts_union(arena, wanted, args->remove_groups ? NULL : have);
    if (!value_equal(have, wanted))
        value_set_text(drift->settings, "groups", texts_join(arena, wanted, ","));
}

static int compare_password(struct arena *arena, const struct present_args *args,
                            struct drift *drift, struct error *err) {
    const char *have = value_get_text(drift->shadow, "passwd", "!");
    const char *bare = have + strspn(have, "!");
    const char *wanted = args->empty_password ? "" : texts_unless_empty(args->password);
    bool is_set = *bare && *bare != '*', lock_given = value_is(args->password_lock, VALUE_BOOL);
    bool lock = lock_given && args->password_lock->boolean;
    if (wanted && *wanted && is_set && !args->enforce_password)
        wanted = NULL;
    if (wanted && *wanted && args->hash_password &&
        !(wanted = password_hash(arena, wanted, bare, err)))
        return -1;
    if (wanted && strcmp(wanted, have) != 0 && !(lock && strcmp(wanted, bare) == 0)) {
        value_set_text(drift->settings, "passwd", wanted);
        have = wanted;
    }
    drift->lock = lock && *have != '!';
    /* To unlock an account that has no password would open it to anyone. */
    drift->unlock = lock_given && !lock && *have == '!' && have[strspn(have, "!")];
    return 0;
}

static int parse_days(const char *text, int64_t *days) {
    struct tm date = {0};
    const char *end = strptime(text, "%Y-%m-%d", &date);
    if (end && !*end)
        *days = timegm(&date) / SECONDS_A_DAY;
    return (end && !*end) || str_to_int(str_of(text), days) ? 0 : -1;
}

static int compare_ages(struct arena *arena, const struct present_args *args, struct drift *drift,
                        struct error *err) {
    for (size_t i = 0; i < COUNT_OF(ages); i++) {
        int64_t days = 0;
        if (!args->ages[i])
            continue;
        if (parse_days(args->ages[i], &days) < 0)
            return error_set(err, "%s must be a number of days or a date, not '%s'",
                             ages[i].argument, args->ages[i]);
        /* Trees write `expire: 0` for no wish at all, and Salt reads it so. */
        if (days || strcmp(ages[i].key, "expire") != 0)
            want(drift, drift->shadow, ages[i].key, arena_printf(arena, "%" PRId64, days));
    }
    return 0;
}

/* For an account that does not exist, this only checks the arguments. */
static int find_drift(struct state *state, const struct present_args *args, struct drift *drift,
                      struct error *err) {
    struct arena *arena = state->arena;
    *drift = (struct drift){accounts_user(arena, state->name), accounts_shadow(arena, state->name),
                            .settings = value_map(arena)};
    if (accounts_check_user(&args->user, err) < 0 ||
        compare_password(arena, args, drift, err) < 0 || compare_ages(arena, args, drift, err) < 0)
        return -1;
    if (!drift->user)
        return 0;
    if (compare_ids(arena, args, drift, err) < 0)
        return -1;
    compare_groups(arena, args, drift);
    want(drift, drift->user, "home", texts_unless_empty(args->user.home));
    want(drift, drift->user, "shell", texts_unless_empty(args->user.shell));
    for (size_t i = 0; i < ACCOUNTS_GECOS_COUNT; i++)
        want(drift, drift->user, accounts_gecos_keys[i], args->user.gecos[i]);
    const char *home =
        value_get_text(drift->settings, "home", value_get_text(drift->user, "home", ""));
    struct stat status;
    if (args->user.createhome && *home == '/' && lstat(home, &status) < 0 && errno == ENOENT)
        drift->missing_home = home;
    return 0;
}

static bool has_drifted(const struct drift *drift) {
    return drift->settings->map.len || drift->missing_home || drift->lock || drift->unlock;
}

static void describe(struct state *state, const struct drift *drift) {
    for (size_t i = 0; i < drift->settings->map.len; i++) {
        const struct value_entry *entry = &drift->settings->map.entries[i];
        state_comment(state, "%s: %s", entry->key->str.data,
                      value_is_text(entry->key, "passwd") ? HIDDEN : entry->value->str.data);
    }
    if (drift->missing_home)
        state_comment(state, "missing home folder: %s", drift->missing_home);
    if (drift->lock || drift->unlock)
        state_comment(state, "password_lock: %s", drift->lock ? "True" : "False");
}

static int present_inspect(struct state *state, const void *args, struct error *err) {
    struct drift *drift = state->plan = arena_alloc(state->arena, sizeof *drift);
    if (find_drift(state, args, drift, err) < 0)
        return -1;
    if (!drift->user)
        return state_pending(state, "The user %s would be added", state->name);
    if (!has_drifted(drift))
        return state_good(state, "The user %s is present and up to date", state->name);
    state_comment(state, "The user %s would get:", state->name);
    describe(state, drift);
    return STATE_PENDING;
}

static int make_home(struct state *state, const char *home, struct error *err) {
    const struct value *user = accounts_user(state->arena, state->name);
    struct attrs attrs = {(uid_t)value_get_int(user, "uid", 0),
                          (gid_t)value_get_int(user, "gid", 0), 0755};
    if (tree_make_folders(tree_dirname(state->arena, tree_normalize(state->arena, home)), ATTRS_ANY,
                          err) < 0 ||
        tree_make_folders(home, attrs, err) < 0)
        return -1;
    value_set_text(state->changes, "home", home);
    return 0;
}

static int correct(struct state *state, const struct present_args *args, const struct drift *drift,
                   struct error *err) {
    for (size_t i = 0; i < drift->settings->map.len; i++) {
        const struct value_entry *entry = &drift->settings->map.entries[i];
        bool shared = value_is_text(entry->key, "uid") && !args->user.unique;
        if (accounts_set(state->ctx, state->name, shared ? "shared_uid" : entry->key->str.data,
                         entry->value->str.data, err) < 0)
            return -1;
    }
    if ((drift->lock || drift->unlock) &&
        accounts_lock(state->ctx, state->name, drift->lock, err) < 0)
        return -1;
    return drift->missing_home ? make_home(state, drift->missing_home, err) : 0;
}

static void report_differences(struct state *state, const struct value *before,
                               const struct value *after) {
    for (size_t i = 0; after && i < after->map.len; i++) {
        struct value_entry entry = after->map.entries[i];
        const struct value *old = value_find(before, entry.key);
        if (value_is_text(entry.key, "passwd"))
            entry.value = value_text(state->arena, HIDDEN);
        if (!old || !value_equal(old, after->map.entries[i].value))
            value_put(state->changes, entry.key, entry.value);
    }
}

static int update(struct state *state, const struct present_args *args, struct error *err) {
    const struct drift *drift = state->plan;
    int status = correct(state, args, drift, err);
    report_differences(state, drift->user, accounts_user(state->arena, state->name));
    report_differences(state, drift->shadow, accounts_shadow(state->arena, state->name));
    return status;
}

static int create(struct state *state, const struct present_args *args, struct error *err) {
    struct user_spec user = args->user;
    const char *groups = texts_join(state->arena, listed_groups(state->arena, args), ",");
    const char *primary = accounts_group_name(state->arena, user.gid ? user.gid : user.name);
    /* As in Salt, /etc/group does not list a user whose only group is the primary one. */
    user.groups = (struct arg_texts){&groups, !primary || strcmp(groups, primary) != 0};
    struct drift drift;
    if (accounts_add_user(state->ctx, &user, err) < 0)
        return -1;
    if (!(drift.user = accounts_user(state->arena, state->name)))
        return error_set(err, "the user %s was added, but cannot be looked up", state->name);
    state->changes = drift.user;
    if (!user.createhome)
        value_set_text(state->changes, "home", "");
    if (find_drift(state, args, &drift, err) < 0 || correct(state, args, &drift, err) < 0)
        return -1;
    if (args->empty_password || texts_unless_empty(args->password))
        value_set_text(state->changes, "password", args->empty_password ? "" : HIDDEN);
    const struct value *shadow = accounts_shadow(state->arena, state->name);
    for (size_t i = 0; i < COUNT_OF(ages); i++)
        if (args->ages[i] && (strcmp(args->ages[i], "0") != 0 || i == 0))
            value_set_int(state->changes, ages[i].argument, value_get_int(shadow, ages[i].key, -1));
    return 0;
}

static int present_apply(struct state *state, const void *args, struct error *err) {
    bool existed = ((const struct drift *)state->plan)->user != NULL;
    struct drift left;
    if ((existed ? update : create)(state, args, err) < 0 ||
        find_drift(state, args, &left, err) < 0)
        return -1;
    if (!has_drifted(&left))
        return state_good(state, "%s the user %s", existed ? "Updated" : "Added", state->name);
    describe(state, &left);
    return error_set(err, "these settings of the user %s did not take effect", state->name);
}

struct absent_args {
    bool purge, force;
};

static const struct arg_spec absent_spec[] = {
    ARG(struct absent_args, purge, ARG_BOOL, "Remove the home folder and the mail too."),
    ARG(struct absent_args, force, ARG_BOOL, "Remove the user even while they are logged in."),
    {0},
};

static int absent_inspect(struct state *state, UNUSED const void *args, UNUSED struct error *err) {
    state->plan = accounts_user(state->arena, state->name);
    return state->plan ? state_pending(state, "The user %s would be removed", state->name)
                       : state_good(state, "The user %s is not present", state->name);
}

static int absent_apply(struct state *state, const void *raw, struct error *err) {
    const struct absent_args *args = raw;
    int status = accounts_delete_user(state->ctx, state->name, args->purge, args->force, err);
    const struct value *groups = value_get(state->plan, "groups");
    for (size_t i = 0; i < groups->list.len; i++) {
        const char *group = groups->list.items[i]->str.data;
        if (!accounts_group(state->arena, group))
            value_set_text(state->changes, arena_printf(state->arena, "%s group", group),
                           "removed");
    }
    /* userdel can fail over the home folder after the account has gone. */
    if (!accounts_user(state->arena, state->name))
        value_set_text(state->changes, state->name, "removed");
    return status < 0 ? -1 : state_good(state, "Removed the user %s", state->name);
}

const struct state_def user_states[] = {
    {"user.present", present_inspect, present_apply, present_spec,
     .doc = "Keep a user's account. Settings that are not given stay as they are."},
    {"user.absent", absent_inspect, absent_apply, absent_spec, .doc = "Keep a user away."},
    {0},
};
