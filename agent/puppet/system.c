/* package, user, group and ssh_authorized_key. */
#include "agent/puppet/resource.h"

#include "agent/system/ssh_keys.h"
#include "agent/system/texts.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

static bool ensures(const struct puppet_turn *turn, const char *word) {
    return value_is_text(puppet_given(turn, "ensure"), word);
}

static int apply_language_package(struct puppet_turn *turn, const char *name, const char *version,
                                  bool is_pip) {
    struct value *arguments = value_map(turn->arena);
    if (ensures(turn, "absent") || ensures(turn, "purged"))
        return puppet_call(turn, is_pip ? "pip.removed" : "gem.removed", name, NULL);
    if (ensures(turn, "latest") && is_pip)
        value_set_bool(arguments, "upgrade", true);
    else if (version && is_pip)
        name = arena_printf(turn->arena, "%s==%s", name, version);
    else if (version)
        value_set_text(arguments, "version", version);
    return puppet_call(turn, is_pip ? "pip.installed" : "gem.installed", name, arguments);
}

static bool is_of_a_language(const struct puppet_turn *turn) {
    return puppet_says(turn, "provider", "gem") || puppet_says(turn, "provider", "pip") ||
           puppet_says(turn, "provider", "pip3");
}

static int add_install_options(const struct puppet_turn *turn, struct value *arguments) {
    const struct value *options = puppet_items(turn, "install_options");
    for (size_t i = 0; i < options->list.len; i++) {
        const char *option = is_of_a_language(turn) ? "" : texts_at(options, i);
        if (strcmp(option, "--no-install-recommends") == 0)
            value_set_bool(arguments, "install_recommends", false);
        else if (strcmp(option, "--allow-unauthenticated") == 0 ||
                 strcmp(option, "--nogpgcheck") == 0)
            value_set_bool(arguments, "skip_verify", true);
        else if (strcmp(option, "-t") == 0 && ++i < options->list.len)
            value_set(arguments, "fromrepo", options->list.items[i]);
        else
            return error_set(turn->err, "of install_options, only apt's and dnf's "
                                        "--no-install-recommends, --allow-unauthenticated, "
                                        "--nogpgcheck and -t RELEASE are supported");
    }
    return 0;
}

/* As in Puppet, the lists of packages are never refreshed. */
static int apply_package(struct puppet_turn *turn) {
    const char *name = puppet_name_of(turn->step, "name");
    const char *version = ensures(turn, "present") || ensures(turn, "installed")
                              ? NULL
                              : puppet_text(turn, "ensure", NULL);
    struct value *arguments = value_map(turn->arena), *source = value_map(turn->arena);
    if (is_of_a_language(turn))
        return apply_language_package(turn, name, version, !puppet_says(turn, "provider", "gem"));
    if (ensures(turn, "absent") || ensures(turn, "purged"))
        return puppet_call(turn, ensures(turn, "purged") ? "pkg.purged" : "pkg.removed", name,
                           NULL);
    value_set_bool(arguments, "refresh", false);
    if (puppet_given(turn, "mark"))
        value_set_bool(arguments, "hold", value_is_text(puppet_given(turn, "mark"), "hold"));
    if (puppet_given(turn, "source")) {
        value_set(source, name, puppet_given(turn, "source"));
        value_set(arguments, "sources", value_list(turn->arena));
        value_append(value_get(arguments, "sources"), source);
    } else if (version) {
        value_set_text(arguments, "version", version);
    }
    return add_install_options(turn, arguments) < 0
               ? -1
               : puppet_call(turn, "pkg.installed", name, arguments);
}

static int check_package(struct puppet_turn *turn) {
    if (add_install_options(turn, value_map(turn->arena)) < 0 ||
        puppet_check_choice(turn, "mark", "hold none") < 0)
        return -1;
    return puppet_check_choice(turn, "provider", "apt dpkg yum dnf rpm pip pip3 gem");
}

static void add_comment(const struct puppet_turn *turn, struct value *arguments) {
    static const char *const fields[] = {"fullname", "roomnumber", "workphone", "homephone",
                                         "other"};
    struct str rest = str_of(puppet_text(turn, "comment", ""));
    for (size_t i = 0; puppet_given(turn, "comment") && i < COUNT_OF(fields); i++) {
        struct str field = rest;
        if (i + 1 < COUNT_OF(fields))
            str_next_field(&rest, ',', &field);
        value_set_str(arguments, fields[i], field);
    }
}

/* With no `ensure`, an account is managed only if it is there. */
static int apply_user(struct puppet_turn *turn) {
    const char *name = puppet_name_of(turn->step, "name");
    bool exists = getpwnam(name);
    if (ensures(turn, "absent"))
        return puppet_call(turn, "user.absent", name, puppet_arguments(turn, "managehome:purge"));
    struct value *arguments = puppet_arguments(
        turn, "uid gid groups home shell system password expiry:expire password_min_age:mindays "
              "password_max_age:maxdays password_warn_days:warndays");
    add_comment(turn, arguments);
    if (puppet_says(turn, "expiry", "absent"))
        value_set_int(arguments, "expire", -1);
    value_set_bool(arguments, "createhome", !exists && puppet_flag(turn, "managehome", false));
    value_set_bool(arguments, "remove_groups",
                   puppet_given(turn, "groups") &&
                       value_is_text(puppet_given(turn, "membership"), "inclusive"));
    value_set_bool(arguments, "unique", !puppet_flag(turn, "allowdupe", false));
    value_set_bool(arguments, "allow_uid_change", true);
    value_set_bool(arguments, "allow_gid_change", true);
    return exists || ensures(turn, "present") ? puppet_call(turn, "user.present", name, arguments)
                                              : 0;
}

static int apply_group(struct puppet_turn *turn) {
    const char *name = puppet_name_of(turn->step, "name");
    if (ensures(turn, "absent"))
        return puppet_call(turn, "group.absent", name, NULL);
    struct value *arguments = puppet_arguments(turn, "gid system allowdupe:non_unique");
    return getgrnam(name) || ensures(turn, "present")
               ? puppet_call(turn, "group.present", name, arguments)
               : 0;
}

static int store_keys(struct function_context *ctx UNUSED, const void *keys, struct error *err) {
    return ssh_keys_store(keys, err);
}

/* A key is known by its name, which is its comment, so a new one revokes the old. */
static int drop_other_keys(struct puppet_turn *turn, const char *kept_key) {
    struct work *work = work_new(turn->state->ctx);
    struct ssh_keys keys;
    if (ssh_keys_load(turn->state->ctx, puppet_text(turn, "user", ""),
                      puppet_text(turn, "target", ".ssh/authorized_keys"), &keys, turn->err) < 0)
        return turn->err->code == ENOENT ? 0 : -1;
    const struct value *all = ssh_keys_list(&keys);
    for (size_t i = 0; i < all->map.len; i++) {
        struct ssh_key_args old = {
            .key = all->map.entries[i].key->str.data, .enc = "ssh-rsa", .comment = ""};
        if (strcmp(old.key, kept_key) != 0 &&
            value_is_text(value_get(all->map.entries[i].value, "comment"),
                          puppet_name_of(turn->step, "name")) &&
            ssh_keys_edit(&keys, &old, false, turn->err) < 0)
            return -1;
    }
    if (keys.edited)
        work_call(work, store_keys, &keys);
    return puppet_do(turn, work, "The key");
}

static int apply_ssh_key(struct puppet_turn *turn) {
    struct value *arguments = puppet_arguments(turn, "user options target:config");
    const char *key = ensures(turn, "absent") ? "" : puppet_text(turn, "key", "");
    value_set_text(arguments, "comment", puppet_name_of(turn->step, "name"));
    if (*key && puppet_call(turn, "ssh_auth.present", key, arguments) < 0)
        return -1;
    return drop_other_keys(turn, key);
}

static int check_ssh_key(struct puppet_turn *turn) {
    const char *key = puppet_text(turn, "key", "");
    if (!puppet_given(turn, "user") || (!*key && !ensures(turn, "absent")) ||
        strpbrk(key, " \t\r\n"))
        return error_set(turn->err, "it needs a user, and a key without white space");
    return puppet_check_presence(turn);
}

const struct puppet_type puppet_package = {
    {"package", "name", "ensure provider source mark install_options allow_virtual"},
    apply_package,
    check_package};
const struct puppet_type puppet_user = {
    {"user", "name",
     "ensure uid gid groups membership comment home managehome shell system password expiry "
     "allowdupe password_min_age password_max_age password_warn_days forcelocal"},
    apply_user,
    puppet_check_presence};
const struct puppet_type puppet_group = {
    {"group", "name", "ensure gid system allowdupe forcelocal"},
    apply_group,
    puppet_check_presence};
const struct puppet_type puppet_ssh_key = {
    {"ssh_authorized_key", "name", "ensure key type user options target"},
    apply_ssh_key,
    check_ssh_key};
