#include "render/playbook/settings.h"

#include "base/file.h"
#include "base/utf8.h"
#include "render/playbook/project.h"
#include "render/playbook/words.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    MAX_BYTES = 1 << 20,
};

enum kind {
    TEXT,
    PATHS,
    NUMBER,
    FLAG
};

#define KEY(section, key, field, kind, variable, fallback)                                         \
    { section, key, offsetof(struct playbook_settings, field), kind, "ANSIBLE_" variable, fallback }
#define DEFAULTS(field, ...) KEY("defaults", #field, field, __VA_ARGS__)
#define BECOME(field, ...) KEY("privilege_escalation", #field, field, __VA_ARGS__)
#define SSH(field, ...) KEY("ssh_connection", #field, field, __VA_ARGS__)

static const struct row {
    const char *section, *key;
    size_t offset;
    enum kind kind;
    const char *variable, *fallback;
} rows[] = {
    DEFAULTS(inventory, PATHS, "INVENTORY", "/etc/ansible/hosts"),
    DEFAULTS(roles_path, PATHS, "ROLES_PATH",
             "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles"),
    DEFAULTS(remote_user, TEXT, "REMOTE_USER", NULL),
    DEFAULTS(remote_port, NUMBER, "REMOTE_PORT", NULL),
    DEFAULTS(private_key_file, PATHS, "PRIVATE_KEY_FILE", NULL),
    DEFAULTS(transport, TEXT, "TRANSPORT", NULL),
    DEFAULTS(vault_password_file, PATHS, "VAULT_PASSWORD_FILE", NULL),
    DEFAULTS(gathering, TEXT, "GATHERING", "implicit"),
    DEFAULTS(ansible_managed, TEXT, "MANAGED", "Ansible managed"),
    DEFAULTS(hash_behaviour, TEXT, "HASH_BEHAVIOUR", "replace"),
    DEFAULTS(forks, NUMBER, "FORKS", NULL),
    DEFAULTS(timeout, NUMBER, "TIMEOUT", "10"),
    DEFAULTS(task_timeout, NUMBER, "TASK_TIMEOUT", NULL),
    DEFAULTS(host_key_checking, FLAG, "HOST_KEY_CHECKING", "yes"),
    DEFAULTS(force_handlers, FLAG, "FORCE_HANDLERS", NULL),
    DEFAULTS(any_errors_fatal, FLAG, "ANY_ERRORS_FATAL", NULL),
    DEFAULTS(no_log, FLAG, "NO_LOG", NULL),
    DEFAULTS(nocolor, FLAG, "NOCOLOR", NULL),
    DEFAULTS(force_color, FLAG, "FORCE_COLOR", NULL),
    DEFAULTS(display_skipped_hosts, FLAG, "DISPLAY_SKIPPED_HOSTS", "yes"),
    DEFAULTS(display_ok_hosts, FLAG, "DISPLAY_OK_HOSTS", "yes"),
    DEFAULTS(error_on_missing_handler, FLAG, "ERROR_ON_MISSING_HANDLER", "yes"),
    DEFAULTS(jinja2_native, FLAG, "JINJA2_NATIVE", NULL),
    DEFAULTS(ask_vault_pass, FLAG, "ASK_VAULT_PASS", NULL),
    DEFAULTS(ask_pass, FLAG, "ASK_PASS", NULL),
    BECOME(become, FLAG, "BECOME", NULL),
    BECOME(become_user, TEXT, "BECOME_USER", "root"),
    BECOME(become_method, TEXT, "BECOME_METHOD", "sudo"),
    BECOME(become_ask_pass, FLAG, "BECOME_ASK_PASS", NULL),
    SSH(ssh_args, TEXT, "SSH_ARGS", NULL),
    SSH(ssh_common_args, TEXT, "SSH_COMMON_ARGS", NULL),
    SSH(ssh_extra_args, TEXT, "SSH_EXTRA_ARGS", NULL),
    KEY("diff", "always", diff, FLAG, "DIFF_ALWAYS", NULL),
};

/* Makes each path of a list absolute, and keeps the commas and colons between them. */
static const char *resolve_paths(struct arena *arena, const char *folder, const char *text) {
    CLEANUP(buf_free) struct buf out = {0};
    while (*text) {
        size_t len = strcspn(text, ",:");
        const char *path = arena_str(arena, str_trim(str_bytes(text, len))).data;
        buf_printf(&out, "%s%.1s", *path ? path_under(arena, folder, path) : "", text + len);
        text += len + (text[len] != 0);
    }
    return out.len ? arena_str(arena, buf_str(&out)).data : NULL;
}

static int store(struct arena *arena, struct playbook_settings *settings, const struct row *row,
                 const char *folder, struct str given, struct error *err) {
    void *field = (char *)settings + row->offset;
    const struct value *text = value_str(arena, given);
    if (row->kind == NUMBER && (!str_to_int(given, field) || *(int64_t *)field < 0))
        return error_set(err, "%s takes a whole number, not '%s'", row->key, text->str.data);
    if (row->kind == FLAG)
        *(bool *)field = words_boolean(text) > 0;
    else if (row->kind != NUMBER)
        *(const char **)field =
            row->kind == PATHS ? resolve_paths(arena, folder, text->str.data) : text->str.data;
    return 0;
}

static int read_line(struct arena *arena, struct playbook_settings *settings, struct str section,
                     struct str line, struct error *err) {
    size_t len = strcspn(arena_str(arena, line).data, "=:");
    if (len >= line.len)
        return error_set(err, "expected a [section] or key = value");
    struct str key = str_trim(str_slice(line, 0, len)), text = str_slice(line, len + 1, line.len);
    ptrdiff_t comment = str_find(text, STR(" ;"));
    text = str_trim(comment < 0 ? text : str_slice(text, 0, (size_t)comment));
    if (text.len > 1 && strchr("'\"", text.data[0]) && text.data[text.len - 1] == text.data[0])
        text = str_slice(text, 1, text.len - 1);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (str_is(section, row->section) && str_is(key, row->key))
            return store(arena, settings, row, path_folder_of(arena, settings->file), text, err);
    return 0;
}

static int read_file(struct arena *arena, struct playbook_settings *settings, struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    if (file_read(settings->file, MAX_BYTES, &bytes, err) < 0)
        return -1;
    struct str rest = utf8_without_bom(buf_str(&bytes)), section = STR(""), whole;
    for (int number = 1; str_next_field(&rest, '\n', &whole); number++) {
        struct str line = str_trim(whole);
        if (!line.len || line.data[0] == '#' || line.data[0] == ';')
            continue;
        ptrdiff_t end = line.data[0] == '[' ? str_find(line, STR("]")) : -1;
        if (end > 0)
            section = str_slice(line, 1, (size_t)end);
        else if (read_line(arena, settings, section, line, err) < 0 && line.data == whole.data)
            return error_wrap(err, "%s:%d", settings->file, number); /* Else it continues one. */
    }
    return 0;
}

static const char *find_file(struct arena *arena) {
    struct stat here;
    const char *chosen = getenv("ANSIBLE_CONFIG");
    if (chosen && path_is_folder(chosen))
        chosen = path_under(arena, chosen, "ansible.cfg");
    /* Anybody could have left a config in a folder that all may write to. */
    bool safe = stat(".", &here) == 0 && !(here.st_mode & S_IWOTH);
    const char *candidates[] = {chosen, safe ? "ansible.cfg" : NULL, "~/.ansible.cfg",
                                "/etc/ansible/ansible.cfg"};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        const char *path = candidates[i] ? path_under(arena, NULL, candidates[i]) : NULL;
        if (path && path_exists(path) && !path_is_folder(path))
            return path;
    }
    return NULL;
}

int playbook_settings_load(struct arena *arena, struct playbook_settings *settings,
                           struct error *err) {
    *settings = (struct playbook_settings){.file = find_file(arena)};
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (row->fallback && store(arena, settings, row, NULL, str_of(row->fallback), err) < 0)
            return -1;
    if (settings->file && read_file(arena, settings, err) < 0)
        return -1;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        const char *text = getenv(row->variable);
        if (text && store(arena, settings, row, NULL, str_of(text), err) < 0)
            return error_wrap(err, "%s", row->variable);
    }
    if (strcmp(settings->hash_behaviour, "replace") != 0)
        return error_set(err, "hash_behaviour = %s is not supported: use the filter 'combine'",
                         settings->hash_behaviour);
    return 0;
}
