#include "render/playbook/project.h"

#include "base/file.h"
#include "base/merge.h"
#include "base/process.h"
#include "conf/yaml.h"
#include "render/playbook/inventory.h"
#include "render/playbook/vault.h"
#include "render/playbook/words.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FOLDER_DEPTH = 32,
};

struct project *project_new(struct arena *arena) {
    struct project *project = arena_alloc(arena, sizeof *project);
    *project = (struct project){
        .arena = arena,
        .folder = path_under(arena, NULL, ""),
        .passwords = value_list(arena),
        .extra_vars = value_map(arena),
        .run_vars = value_map(arena),
        .documents = value_map(arena),
        .secrets = value_map(arena),
        .environments = value_map(arena),
    };
    project->inventory = inventory_new(project);
    return project;
}

void project_warn(struct project *project, const char *format, ...) {
    CLEANUP(buf_free) struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (project->warn)
        project->warn(project->context, buf_text(&text));
}

void project_lacks(struct project *project, struct lack lack) {
    project->lacks = arena_grow(project->arena, project->lacks, project->lack_count,
                                &project->lack_cap, sizeof lack);
    project->lacks[project->lack_count++] = lack;
}

struct value *project_read(struct project *project, struct arena *arena, const char *path,
                           bool decrypts, struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    if (file_read(path, PROJECT_FILE_MAX_BYTES, &bytes, err) < 0)
        return NULL;
    if (!decrypts || !vault_is_sealed(buf_str(&bytes)))
        return value_str(arena, buf_str(&bytes));
    struct value *plain = vault_open(arena, buf_str(&bytes), project->passwords, err);
    if (!plain)
        error_wrap(err, "%s", path);
    return plain;
}

struct value *project_read_or_run(struct project *project, const char *path, const char *argument,
                                  struct error *err) {
    struct value *text = project_read(project, project->arena, path, true, err);
    if (!text || access(path, X_OK) < 0 ||
        !(str_starts_with(text->str, STR("#!")) || str_starts_with(text->str, STR("\177ELF"))))
        return text;
    CLEANUP(process_result_free) struct process_result ended = {0};
    const char *argv[] = {path_under(project->arena, NULL, path), argument, NULL};
    if (process_run(&(struct process_spec){.argv = argv}, &ended, err) < 0)
        return NULL;
    if (ended.status) {
        error_set(err, "%s ended with status %d: %s", path, ended.status, buf_text(&ended.err));
        return NULL;
    }
    return value_str(project->arena, buf_str(&ended.out));
}

const struct value *project_load(struct project *project, const char *path, struct error *err) {
    struct value *document = value_get(project->documents, path);
    if (document)
        return document;
    const struct value *text = project_read(project, project->arena, path, true, err);
    if (!text)
        return NULL;
    if (!(document = yaml_load_ansible(project->arena, text->str, path, err))) {
        err->code = -PLAYBOOK_EXIT_UNREADABLE;
        return NULL;
    }
    value_set(project->documents, path, document);
    return document;
}

const struct value *project_load_vars(struct project *project, const char *path,
                                      struct error *err) {
    const struct value *vars = project_load(project, path, err);
    if (!vars || vars->type == VALUE_MAP)
        return vars;
    if (vars->type == VALUE_NULL)
        return value_map(project->arena);
    error_set_code(err, -PLAYBOOK_EXIT_UNREADABLE, "%s holds %s, not a mapping of variables", path,
                   value_type_name(vars));
    return NULL;
}

const char *project_find_yaml(struct arena *arena, const char *stem) {
    static const char *const endings[] = {"", ".yml", ".yaml", ".json"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        CLEANUP(freep) char *path = xasprintf("%s%s", stem, endings[i]);
        if (path_exists(path))
            return arena_printf(arena, "%s", path);
    }
    return NULL;
}

static int merge_path(struct project *project, const char *path, struct value *into, int depth,
                      struct error *err) {
    if (!path_is_folder(path)) {
        const struct value *vars = project_load_vars(project, path, err);
        if (vars)
            merge_shallow(into, vars);
        return vars ? 0 : -1;
    }
    if (depth > MAX_FOLDER_DEPTH)
        return error_set(err, "%s lies more than %d folders deep", path, MAX_FOLDER_DEPTH);
    const struct value *names = path_list(project->arena, path, err);
    for (size_t i = 0; names && i < names->list.len; i++) {
        const char *name = names->list.items[i]->str.data, *ending = strrchr(name, '.');
        if (*name == '.' || str_ends_with(str_of(name), STR("~")) ||
            (ending && !words_include(".yml .yaml .json", str_of(ending))))
            continue;
        if (merge_path(project, path_under(project->arena, path, name), into, depth + 1, err) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

int project_merge_vars(struct project *project, const char *stem, struct value *into,
                       struct error *err) {
    const char *path = project_find_yaml(project->arena, stem);
    return path ? merge_path(project, path, into, 0, err) : 0;
}

struct value *project_secret(struct project *project, const struct value *sealed,
                             struct error *err) {
    struct value *plain = value_find(project->secrets, sealed);
    if (!plain && (plain = vault_open(project->arena, sealed->str, project->passwords, err)))
        value_put(project->secrets, value_copy(project->arena, sealed), plain);
    return plain;
}

bool path_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

const char *path_folder_of(struct arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : arena_str(arena, str_bytes(path, (size_t)(slash - path))).data;
}

const char *path_under(struct arena *arena, const char *folder, const char *path) {
    if (path[0] == '~' && (!path[1] || path[1] == '/') && getenv("HOME"))
        return arena_printf(arena, "%s%s", getenv("HOME"), path + 1);
    if (path[0] == '/')
        return arena_printf(arena, "%s", path);
    CLEANUP(freep) char *here = folder ? NULL : getcwd(NULL, 0);
    while (str_starts_with(str_of(path), STR("./")))
        path += 2;
    return arena_printf(arena, "%s%s%s", folder ?: here ?: ".", *path ? "/" : "", path);
}

struct value *path_list(struct arena *arena, const char *folder, struct error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        error_errno(err, "listing %s", folder);
        return NULL;
    }
    struct value *names = value_list(arena);
    for (int i = 0; i < count; i++) {
        if (!words_include(". ..", str_of(entries[i]->d_name)))
            value_append(names, value_text(arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}
