/* The half of accounts.h that changes nothing. */
#include "agent/system/accounts.h"
#include "agent/system/texts.h"

#include <grp.h>
#include <pwd.h>
#include <shadow.h>

const char *const accounts_gecos_keys[] = {"fullname", "roomnumber", "workphone", "homephone",
                                           "other"};

static struct value *groups_of(struct arena *arena, const char *user, gid_t primary) {
    gid_t *ids;
    int count = 32;
    do
        ids = arena_array(arena, (size_t)count, sizeof *ids);
    while (getgrouplist(user, primary, ids, &count) < 0);
    struct value *names = value_list(arena);
    for (int i = 0; i < count; i++) {
        const struct group *group = getgrgid(ids[i]);
        if (group)
            value_append(names, value_text(arena, group->gr_name));
    }
    return texts_union(arena, names, NULL);
}

struct value *accounts_user(struct arena *arena, const char *name) {
    const struct passwd *user = getpwnam(name);
    if (!user)
        return NULL;
    struct value *info = value_map(arena);
    value_set_text(info, "name", user->pw_name);
    value_set_text(info, "passwd", user->pw_passwd);
    value_set_int(info, "uid", user->pw_uid);
    value_set_int(info, "gid", user->pw_gid);
    value_set_text(info, "home", user->pw_dir);
    value_set_text(info, "shell", user->pw_shell);
    struct str rest = str_of(user->pw_gecos);
    for (size_t i = 0; i < ACCOUNTS_GECOS_COUNT; i++) {
        struct str part = rest;
        if (i + 1 < ACCOUNTS_GECOS_COUNT)
            str_next_field(&rest, ',', &part);
        value_set_str(info, accounts_gecos_keys[i], part);
    }
    value_set(info, "groups", groups_of(arena, name, user->pw_gid));
    return info;
}

struct value *accounts_shadow(struct arena *arena, const char *name) {
    const struct spwd *entry = getspnam(name);
    if (!entry)
        return NULL;
    struct value *info = value_map(arena);
    value_set_text(info, "name", entry->sp_namp);
    value_set_text(info, "passwd", entry->sp_pwdp);
    value_set_int(info, "lstchg", entry->sp_lstchg);
    value_set_int(info, "min", entry->sp_min);
    value_set_int(info, "max", entry->sp_max);
    value_set_int(info, "warn", entry->sp_warn);
    value_set_int(info, "inact", entry->sp_inact);
    value_set_int(info, "expire", entry->sp_expire);
    return info;
}

struct value *accounts_group(struct arena *arena, const char *name) {
    const struct group *group = getgrnam(name);
    if (!group)
        return NULL;
    struct value *info = value_map(arena), *members = value_list(arena);
    for (char **member = group->gr_mem; *member; member++)
        value_append(members, value_text(arena, *member));
    value_set_text(info, "name", group->gr_name);
    value_set_text(info, "passwd", group->gr_passwd);
    value_set_int(info, "gid", group->gr_gid);
    value_set(info, "members", members);
    return info;
}

const char *accounts_group_name(struct arena *arena, const char *group) {
    const struct group *found = getgrnam(group);
    int64_t id;
    if (!found && str_to_int(str_of(group), &id) && id == (gid_t)id)
        found = getgrgid((gid_t)id);
    return found ? arena_printf(arena, "%s", found->gr_name) : NULL;
}

struct value *accounts_user_names(struct arena *arena) {
    struct value *names = value_list(arena);
    setpwent();
    for (const struct passwd *user; (user = getpwent());)
        value_append(names, value_text(arena, user->pw_name));
    endpwent();
    return texts_union(arena, names, NULL);
}

struct value *accounts_group_names(struct arena *arena) {
    struct value *names = value_list(arena);
    setgrent();
    for (const struct group *group; (group = getgrent());)
        value_append(names, value_text(arena, group->gr_name));
    endgrent();
    return texts_union(arena, names, NULL);
}
