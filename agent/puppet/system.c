/* package, user, group, host, ssh_authorized_key and cron. */
#include "agent/puppet/resource.h"

#include "agent/ensure.h"
#include "agent/system/crontab.h"
#include "agent/system/texts.h"

#include <grp.h>
#include <pwd.h>

static bool ensures(const struct puppet_turn *turn, const char *word) {
    return value_is_text(puppet_given(turn, "ensure"), word);
}

static int check_presence(struct puppet_turn *turn) {
    return puppet_check_choice(turn, "ensure", "present absent");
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

/* As in Puppet, the lists of packages are never refreshed. */
static int apply_package(struct puppet_turn *turn) {
    const char *name = puppet_name_of(turn->step, "name"),
               *provider = puppet_text(turn, "provider", "");
    const char *version = ensures(turn, "present") || ensures(turn, "installed")
                              ? NULL
                              : puppet_text(turn, "ensure", NULL);
    struct value *arguments = value_map(turn->arena), *source = value_map(turn->arena);
    if (provider[0] == 'p' || provider[0] == 'g')
        return apply_language_package(turn, name, version, provider[0] == 'p');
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
    return puppet_call(turn, "pkg.installed", name, arguments);
}

static int check_package(struct puppet_turn *turn) {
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

static int apply_host(struct puppet_turn *turn) {
    struct value *names = puppet_items(turn, "host_aliases"),
                 *arguments = puppet_arguments(turn, "ip comment");
    const char *name = puppet_name_of(turn->step, "name");
    if (ensures(turn, "absent")) {
        struct value *call = texts_words(turn->arena, str_of(name));
        struct value *address =
            function_call(turn->state->ctx, STR("hosts.get_ip"), call, NULL, turn->err);
        if (!value_truthy(address))
            return address ? 0 : -1;
        value_set(arguments = value_map(turn->arena), "ip", address);
    } else {
        value_set_bool(arguments, "clean", true);
    }
    for (size_t i = 0; i <= names->list.len; i++)
        if (puppet_call(turn, ensures(turn, "absent") ? "host.absent" : "host.present",
                        i ? texts_at(names, i - 1) : name, arguments) < 0)
            return -1;
    return 0;
}

static int apply_ssh_key(struct puppet_turn *turn) {
    struct value *arguments = puppet_arguments(turn, "user options target:config");
    value_set_text(arguments, "comment", puppet_name_of(turn->step, "name"));
    return puppet_call(turn, ensures(turn, "absent") ? "ssh_auth.absent" : "ssh_auth.present",
                       puppet_text(turn, "key", ""), arguments);
}

static int check_ssh_key(struct puppet_turn *turn) {
    return puppet_given(turn, "user") && puppet_given(turn, "key")
               ? check_presence(turn)
               : error_set(turn->err, "it needs a user and a key");
}

static const char *cron_field(const struct puppet_turn *turn, const char *name) {
    const char *text = texts_join(turn->arena, puppet_items(turn, name), ",");
    return !*text || strcmp(text, "absent") == 0 ? "*" : text;
}

static void add_cron_entry(const struct puppet_turn *turn, struct buf *out, const char *marker) {
    static const char *const fields[] = {"minute", "hour", "monthday", "month", "weekday"};
    const struct value *variables = puppet_items(turn, "environment");
    bool is_special = *cron_field(turn, "special") != '*';
    if (ensures(turn, "absent"))
        return;
    buf_printf(out, "%s\n", marker);
    for (size_t i = 0; i < variables->list.len; i++)
        buf_printf(out, "%s\n", texts_at(variables, i));
    for (size_t i = 0; i < (is_special ? 1 : COUNT_OF(fields)); i++)
        buf_printf(out, "%s%s ", is_special ? "@" : "",
                   cron_field(turn, is_special ? "special" : fields[i]));
    buf_printf(out, "%s\n", puppet_text(turn, "command", ""));
}

/* Puppet's own layout is kept, so that a job that it once wrote is not added a second time: a line
 * that names the job, any variables, and the job. */
static int inspect_cron(struct state *state, const void *args UNUSED, struct error *err) {
    const struct puppet_turn *turn = state->triggers->list.items[0]->object.data;
    const char *user = puppet_text(turn, "user", "root"),
               *old = crontab_read(state->ctx, user, err);
    const char *marker = arena_printf(state->arena, "# Puppet Name: %s", state->name);
    CLEANUP(buf_free) struct buf text = {0};
    struct work *work = ensure_begin(state);
    bool found = false, inside = false;
    if (!old)
        return ensure_later(state, err);
    for (struct str rest = str_of(old), line; str_next_field(&rest, '\n', &line);) {
        bool opens = str_is(line, marker);
        if (opens && !found)
            add_cron_entry(turn, &text, marker);
        if (!opens && (!inside || str_starts_with(line, STR("#"))))
            buf_printf(&text, "%.*s\n", STR_ARG(line));
        found |= opens;
        inside = opens || (inside && line.len && !strchr("#@*0123456789", line.data[0]));
    }
    if (!found)
        add_cron_entry(turn, &text, marker);
    if (!str_equal(str_trim(buf_str(&text)), str_trim(str_of(old)))) {
        crontab_write(work, user, arena_str(state->arena, buf_str(&text)).data);
        work_note_text(work, user, state->name);
    }
    return ensure_verdict(state, "The job %s", state->name);
}

static int apply_cron(struct puppet_turn *turn) {
    static const struct state_def def = {"cron", inspect_cron, .apply = ensure_apply};
    struct value *handed = value_list(turn->arena);
    value_append(handed, value_object(turn->arena, NULL, turn));
    return puppet_call_def(
        turn, (struct state_call){&def, puppet_name_of(turn->step, "name"), .triggers = handed});
}

static int check_cron(struct puppet_turn *turn) {
    CLEANUP(buf_free) struct buf entry = {0};
    size_t lines = 0;
    add_cron_entry(turn, &entry, puppet_name_of(turn->step, "name"));
    for (size_t i = 0; i < entry.len; i++)
        lines += entry.data[i] == '\n';
    if (entry.len && (!puppet_given(turn, "command") ||
                      lines != 2 + puppet_items(turn, "environment")->list.len))
        return error_set(turn->err, "it needs a command, and can hold no line break");
    return check_presence(turn);
}

const struct puppet_type puppet_package = {
    {"package", "name", "ensure provider source mark allow_virtual"}, apply_package, check_package};
const struct puppet_type puppet_user = {
    {"user", "name",
     "ensure uid gid groups membership comment home managehome shell system password expiry "
     "allowdupe "
     "password_min_age password_max_age password_warn_days forcelocal"},
    apply_user,
    check_presence};
const struct puppet_type puppet_group = {
    {"group", "name", "ensure gid system allowdupe forcelocal"}, apply_group, check_presence};
const struct puppet_type puppet_host = {
    {"host", "name", "ensure ip host_aliases comment"}, apply_host, check_presence};
const struct puppet_type puppet_ssh_key = {
    {"ssh_authorized_key", "name", "ensure key type user options target"},
    apply_ssh_key,
    check_ssh_key};
const struct puppet_type puppet_cron = {
    {"cron", "name", "ensure command user minute hour monthday month weekday special environment"},
    apply_cron,
    check_cron};
