/* apt_repository, apt_key and yum_repository. */
#include "agent/fs/source.h"
#include "agent/playbook/files.h"
#include "agent/system/apt_source.h"
#include "agent/system/repo.h"

#include <ctype.h>

struct repository_args {
    const char *name, *state, *file, *description, *reposdir;
    bool update_cache;
    struct value *mode, *options;
};

#define ROW(...) ARG(struct repository_args, __VA_ARGS__)
#define STATE ROW(state, ARG_TEXT, "`present` or `absent`.", .fallback = "present")
static const struct arg_spec apt_spec[] = {
    ARG_AS("repo", struct repository_args, name, ARG_TEXT, "A line, or a PPA.", .required = true),
    STATE,
    ARG_AS("filename", struct repository_args, file, ARG_TEXT, "Its file, without `.list`."),
    ROW(mode, ARG_ANY, "The mode of a new file."),
    ROW(update_cache, ARG_BOOL, "Refresh the lists after a change.", .fallback = "True",
        .alias = "update-cache"),
    ARG_IGNORE("update_cache_retries"),
    ARG_IGNORE("update_cache_retry_max_delay"),
    ARG_IGNORE("install_python_apt"),
    ARG_IGNORE("validate_certs"),
    ARG_REFUSE("codename"),
    {0},
};
static const struct arg_spec yum_spec[] = {
    ROW(name, ARG_TEXT, "The repository's id.", .required = true),
    STATE,
    ROW(description, ARG_TEXT, "Its name for people."),
    ROW(file, ARG_TEXT, "Its file, without `.repo`."),
    ROW(reposdir, ARG_TEXT, "The folder of that.", .fallback = "/etc/yum.repos.d"),
    ROW(mode, ARG_ANY, "The file's mode."),
    ROW(options, ARG_KEYWORDS, "Its settings, such as `baseurl`."),
    {0},
};
#undef ROW

/* The address without its scheme and any password, with "_" between its letters and digits. */
static const char *name_for(struct arena *arena, const char *line) {
    struct apt_source source;
    const char *uri = apt_source_parse(arena, str_of(line), &source) ? source.uri : line;
    uri = strchr(uri, '@') ? strchr(uri, '@') : strstr(uri, "://") ?: uri;
    char *text = arena_printf(arena, "%s", uri);
    for (char *c = text; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : ' ';
    return texts_join(arena, texts_words(arena, str_of(text)), "_");
}

static struct value *run_apt(const struct task_context *task, const void *raw, struct error *err) {
    const struct repository_args *args = raw;
    struct arena *arena = task->ctx->arena;
    struct repo_request request = {args->name, .refresh = args->update_cache};
    request.file = arena_printf(arena, "/etc/apt/sources.list.d/%s.list",
                                args->file ?: name_for(arena, args->name));
    struct work *work = work_new(task->ctx);
    struct value *result = task_keywords(task, "repo", args->name, "state", args->state, NULL);
    int absent = task_choice("state", args->state, "present absent", err);
    if (absent < 0 || (absent ? repo_apt.remove : repo_apt.set)(work, &request, err) < 0 ||
        !task_work(task, work, result, err))
        return NULL;
    if (absent || !work_is_pending(work) || task_is(files_kind(request.file), "absent"))
        return result;
    struct files_attrs attrs = {.mode = args->mode};
    return files_settle(task, request.file, &attrs, true, result, err) < 0 ? NULL : result;
}

static void add_section(struct buf *out, struct arena *arena, const struct repository_args *args) {
    if (args->description)
        value_set_text(args->options, "name", args->description);
    value_sort_keys(args->options);
    buf_printf(out, "[%s]\n", args->name);
    for (size_t i = 0; i < args->options->map.len; i++) {
        struct value *value = args->options->map.entries[i].value;
        const char *key = args_as_str(arena, args->options->map.entries[i].key).data;
        bool is_switch =
            value->type == VALUE_BOOL || value_is_text(value, "yes") || value_is_text(value, "no");
        if (!task_given(value))
            continue;
        buf_printf(out, "%s = %s", key, !is_switch ? "" : args_as_bool(value) ? "1" : "0");
        bool is_list = value->type == VALUE_LIST;
        for (size_t j = 0; !is_switch && j < (is_list ? value->list.len : 1); j++)
            buf_printf(out, "%s%s", j ? "\n\t" : "",
                       args_as_str(arena, is_list ? value->list.items[j] : value).data);
        buf_add_char(out, '\n');
    }
    buf_add_char(out, '\n');
}

/* The task gives the whole section, where pkgrepo.managed edits single settings. */
static struct value *run_yum(const struct task_context *task, const void *raw, struct error *err) {
    const struct repository_args *args = raw;
    struct arena *arena = task->ctx->arena;
    const char *path = arena_printf(arena, "%s/%s.repo", args->reposdir, args->file ?: args->name);
    const char *heading = arena_printf(arena, "[%s]", args->name);
    struct files_text file;
    int done = task_choice("state", args->state, "present absent", err);
    if (done < 0 || files_load(task, path, &file, err) < 0)
        return NULL;
    CLEANUP(buf_free) struct buf out = {0};
    bool inside = false;
    for (struct str rest = file.before, line; str_next_field(&rest, '\n', &line);) {
        inside = str_starts_with(line, STR("[")) ? str_is(str_trim(line), heading) : inside;
        if (!inside)
            buf_printf(&out, "%.*s\n", STR_ARG(line));
        else if (!done++)
            add_section(&out, arena, args);
    }
    if (!done)
        add_section(&out, arena, args);
    struct value *result = task_keywords(task, "repo", args->name, "state", args->state, NULL);
    if (!out.len && file.exists)
        return task_state(task, "file.absent", file.path, NULL, result, err) < 0 ? NULL : result;
    return files_store(task, &file, buf_str(&out),
                       &(struct files_options){.attrs.mode = args->mode}, result, err);
}

struct key_args {
    const char *id, *url, *file, *keyring, *keyserver, *state;
    struct str data;
};

#define ROW(...) ARG(struct key_args, __VA_ARGS__)
static const struct arg_spec key_spec[] = {
    ROW(id, ARG_TEXT, "The key's id or fingerprint."),
    ROW(url, ARG_TEXT, "Where to fetch it."),
    ROW(file, ARG_TEXT, "A file on the host that holds it."),
    ROW(data, ARG_STR, "The key itself."),
    ROW(keyserver, ARG_TEXT, "A server to ask for the id."),
    ROW(keyring, ARG_TEXT, "The keyring, if not apt's own."),
    STATE,
    ARG_IGNORE("validate_certs"),
    {0},
};

static struct program *apt_key(const struct task_context *task, const struct key_args *args) {
    struct program *tool = program_new(task->ctx, "apt-key", NULL);
    program_add_option(tool, "--keyring", task_path(task, args->keyring));
    return tool;
}

static int fetch_key(const struct task_context *task, const struct key_args *args, struct str *key,
                     struct error *err) {
    const char *name = args->url ?: task_path(task, args->file);
    struct source source;
    *key = args->data;
    if (!name)
        return key->len ? 0 : error_set(err, "the key needs url, file, data or keyserver");
    if (source_named(task->ctx, name, &(struct source_options){.skip_verify = true}, &source, err) <
        0)
        return -1;
    return source_text(task->ctx, &source, NULL, NULL, key, err);
}

/* In upper case, without "0x". Fills `*key` if it had to be read for that. */
static const char *find_id(const struct task_context *task, const struct key_args *args,
                           struct str *key, struct error *err) {
    const char *given = texts_unless_empty(args->id);
    if (!given) {
        struct program *gpg =
            program_new(task->ctx, "gpg", "--no-options", "--no-keyring", "--trust-model", "always",
                        "--with-colons", "--show-keys", NULL);
        if (fetch_key(task, args, key, err) < 0)
            return NULL;
        gpg->options.input = *key;
        if (!(given = program_output(gpg, err)))
            return NULL;
        given = strstr(given, "\nfpr:") ? strstr(given, "\nfpr:") + strlen("\nfpr:") : "";
        given += strspn(given, ":");
    }
    given += strncmp(given, "0x", 2) == 0 ? 2 : 0;
    char *id = arena_printf(task->ctx->arena, "%.*s", (int)strcspn(given, ":"), given);
    for (char *c = id; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    if (strlen(id) < 8 || id[strspn(id, "0123456789ABCDEF")])
        return task_refuse(err, "'%s' is not the id of a key", id);
    return id;
}

/* 1, 0 or -1. */
static int is_trusted(const struct task_context *task, const struct key_args *args, const char *id,
                      struct error *err) {
    if (args->keyring && task_is(files_kind(task_path(task, args->keyring)), "absent"))
        return 0;
    struct program *list = apt_key(task, args);
    program_add(list, "adv", "--list-public-keys", "--with-colons", "--fingerprint", NULL);
    const char *keys = program_output(list, err);
    return keys ? strstr(keys, arena_printf(task->ctx->arena, "%s:", id)) != NULL : -1;
}

static struct value *run_key(const struct task_context *task, const void *raw, struct error *err) {
    const struct key_args *args = raw;
    struct program *tool = apt_key(task, args);
    struct str *key = &tool->options.input;
    int absent = task_choice("state", args->state, "present absent", err);
    const char *id = absent < 0 ? NULL : find_id(task, args, key, err);
    int trusted = id ? is_trusted(task, args, id, err) : -1;
    if (trusted < 0)
        return NULL;
    struct value *result = task_keywords(task, "id", id, NULL);
    value_set_bool(result, "changed", trusted == absent);
    if (trusted != absent || task->check)
        return result;
    if (absent)
        program_add(tool, "del", id, NULL);
    else if (args->keyserver)
        program_add(tool, "adv", "--no-tty", "--keyserver", args->keyserver, "--recv", id, NULL);
    else if (key->len || fetch_key(task, args, key, err) == 0)
        program_add(tool, "add", "-", NULL);
    else
        return NULL;
    if (program_run(tool, err) < 0 || (trusted = is_trusted(task, args, id, err)) < 0)
        return NULL;
    return trusted == absent ? task_failed(result, "apt-key left the key %s as it was", id)
                             : result;
}

const struct task_module repositories_tasks[] = {
    {"apt_key", run_key, .args = key_spec},
    {"apt_repository", run_apt, .args = apt_spec},
    {"yum_repository", run_yum, .args = yum_spec},
    {0},
};
