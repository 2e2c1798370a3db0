#include "agent/command_env.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOGIN_MARK "MANGROVE_LOGIN_ENV"
#define USER_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
    LOGIN_TIMEOUT_MS = 30000,
    LOGIN_MAX_BYTES = 4 << 20,
};

const char *command_shell(const struct command_options *options) {
    const char *shell = options->shell ? options->shell : getenv("SHELL");
    return shell && *shell ? shell : "/bin/sh";
}

static void set_entry(struct value *variables, struct str entry) {
    struct str name;
    if (str_find(entry, STR("=")) > 0 && str_next_field(&entry, '=', &name))
        value_put(variables, value_str(variables->map.arena, name),
                  value_str(variables->map.arena, entry));
}

static const char **to_entries(struct arena *arena, const struct value *variables) {
    const char **entries = arena_array(arena, variables->map.len + 1, sizeof *entries);
    for (size_t i = 0; i < variables->map.len; i++)
        entries[i] = arena_printf(arena, "%s=%s", variables->map.entries[i].key->str.data,
                                  variables->map.entries[i].value->str.data);
    return entries;
}

static bool is_folder(const char *path) {
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Adds what the user's profile exports, such as a PATH with their own tools. A profile that fails
 * or hangs adds nothing. The mark sets the variables apart from whatever the profile prints. */
static void add_profile(struct value *variables, const char *shell, struct process_spec login) {
    const char *script = "printf '\\0" LOGIN_MARK "\\0'; exec /usr/bin/env -0";
    login.argv = (const char *[]){shell, "-l", "-c", script, NULL};
    login.env = to_entries(variables->map.arena, variables);
    login.timeout_ms = LOGIN_TIMEOUT_MS;
    login.max_bytes = LOGIN_MAX_BYTES;
    CLEANUP(process_result_free) struct process_result result = {0};
    struct error ignored;
    if (process_run(&login, &result, &ignored) < 0 || result.status || result.truncated)
        return;
    bool marked = false;
    for (struct str rest = buf_str(&result.out), entry; str_next_field(&rest, '\0', &entry);) {
        if (marked)
            set_entry(variables, entry);
        marked = marked || str_is(entry, LOGIN_MARK);
    }
}

/* Gives `variables` what a login of the `runas` user would have, and returns their home. */
static const char *add_login(struct value *variables, const struct command_options *options,
                             struct error *err) {
    const struct passwd *user = process_find_user(options->runas, err);
    if (!user)
        return NULL;
    struct value *login = value_map(variables->map.arena);
    value_set_text(login, "HOME", user->pw_dir);
    value_set_text(login, "USER", user->pw_name);
    value_set_text(login, "LOGNAME", user->pw_name);
    value_set_text(login, "SHELL", command_shell(options));
    value_set_text(login, "PATH", user->pw_uid ? USER_PATH : PROCESS_DEFAULT_PATH);
    const char *home = value_get_text(login, "HOME", NULL);
    add_profile(login, command_shell(options),
                (struct process_spec){.user = options->runas,
                                      .group = options->group,
                                      .cwd = is_folder(home) ? home : "/"});
    for (size_t i = 0; i < login->map.len; i++)
        value_put(variables, login->map.entries[i].key, login->map.entries[i].value);
    return home;
}

static int add_given(struct value *variables, const struct value *given, struct error *err) {
    struct arena *arena = variables->map.arena;
    for (size_t i = 0; given && i < given->map.len; i++) {
        const struct value *value = given->map.entries[i].value;
        struct str name = args_as_str(arena, given->map.entries[i].key);
        struct str text = value->type == VALUE_NULL ? STR("") : args_as_str(arena, value);
        if (!name.len || strcspn(name.data, "=") != name.len || strlen(text.data) != text.len)
            return error_set(err, "'%s' in env cannot be an environment variable", name.data);
        value_set_str(variables, name.data, text);
    }
    return 0;
}

/* So that output can be parsed whatever the machine's language. */
static void reset_locale(struct value *variables) {
    static const char *const names[] = {
        "LANGUAGE",     "LC_ADDRESS",  "LC_COLLATE", "LC_CTYPE",          "LC_MEASUREMENT",
        "LC_MESSAGES",  "LC_MONETARY", "LC_NAME",    "LC_IDENTIFICATION", "LC_NUMERIC",
        "LC_TELEPHONE", "LC_PAPER",    "LC_TIME"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        value_set_text(variables, names[i], "C");
}

static const char *own_home(struct arena *arena) {
    const char *home = getenv("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    return arena_printf(arena, "%s", home ? home : user ? user->pw_dir : "/");
}

int command_env_prepare(struct arena *arena, const struct command_options *options,
                        struct process_spec *spec, struct error *err) {
    struct value *variables = value_map(arena);
    /* With NOTIFY_SOCKET, a command could speak to systemd in the agent's name. */
    for (char **entry = environ; !options->clean_env && *entry; entry++)
        if (!str_starts_with(str_of(*entry), STR("NOTIFY_SOCKET=")))
            set_entry(variables, str_of(*entry));
    spec->user = options->runas && *options->runas ? options->runas : NULL;
    spec->group = options->group && *options->group ? options->group : NULL;
    const char *home = spec->user ? add_login(variables, options, err) : own_home(arena);
    if (options->reset_system_locale)
        reset_locale(variables);
    if (!home || add_given(variables, options->env, err) < 0)
        return -1;
    if (options->prepend_path && *options->prepend_path)
        value_set(variables, "PATH",
                  value_printf(arena, "%s:%s", options->prepend_path,
                               value_get_text(variables, "PATH", PROCESS_DEFAULT_PATH)));
    spec->env = to_entries(arena, variables);
    spec->cwd = options->cwd;
    if (!spec->cwd || !*spec->cwd)
        spec->cwd = is_folder(home) && access(home, X_OK) == 0 ? home : "/";
    else if (*spec->cwd != '/')
        return error_set(err, "cwd must be an absolute path, not '%s'", spec->cwd);
    return 0;
}
