#include "agent/sources/update.h"

#include "agent/fs/tree.h"
#include "agent/sources/layout.h"
#include "agent/sources/mirror.h"
#include "agent/system/texts.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/pack.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 30 * 60 * 1000,
    /* How long a checkout outlives its last environment, for those who are still reading it. */
    GRACE_S = 30 * 60,
};

/* Files are served as they were committed, whatever the repository's attributes say. */
#define RAW_ATTRIBUTES STR("* -text -ident -filter -working-tree-encoding\n")
/* Secrets travel in variables, which other users cannot read as they can a command line. */
#define PASSWORD_HELPER                                                                            \
    "credential.helper=!f() { printf 'username=%s\\npassword=%s\\n' \"$MANGROVE_GIT_USER\" "       \
    "\"$MANGROVE_GIT_PASSWORD\"; }; f"
#define SSH_WITH_KEY "ssh -o BatchMode=yes -o IdentitiesOnly=yes -i \"$MANGROVE_GIT_KEY\""

struct update {
    struct arena *arena;
    const struct value *remote;
    const char *folder, *url;
    struct value *settings; /* Each is "name=value", for git's -c. */
    struct str output;      /* Of the last command. */
    struct error *err;
};

static const char *path_of(const struct update *u, const char *name) {
    return tree_join(u->arena, u->folder, name);
}

static int run_git(struct update *u, struct str input, const char *const *words) {
    size_t count = 0, len = 0;
    while (words[count])
        count++;
    const char **argv = arena_array(u->arena, 2 * u->settings->list.len + count + 2, sizeof *argv);
    argv[len++] = "git";
    for (size_t i = 0; i < u->settings->list.len; i++) {
        argv[len++] = "-c";
        argv[len++] = u->settings->list.items[i]->str.data;
    }
    memcpy(argv + len, words, count * sizeof *argv);
    struct process_spec spec = {argv, .cwd = "/", .input = input, .timeout_ms = TIMEOUT_MS};
    CLEANUP(process_result_free) struct process_result result = {0};
    if (process_run(&spec, &result, u->err) < 0)
        return -1;
    u->output = arena_str(u->arena, buf_str(&result.out));
    if (result.timed_out)
        return error_set(u->err, "git did not end in %d minutes", TIMEOUT_MS / 60000);
    return result.status ? error_set(u->err, "%.*s", STR_ARG(str_trim(buf_str(&result.err)))) : 0;
}

#define GIT(u, ...) run_git(u, STR(""), (const char *[]){__VA_ARGS__, NULL})

static void configure(struct update *u, const char *setting) {
    value_append(u->settings, value_text(u->arena, setting));
}

/* Undoes the escapes of a part of a URL. */
static const char *unescaped(struct arena *arena, struct str text) {
    char *plain = arena_alloc(arena, text.len + 1);
    for (size_t from = 0, to = 0; from < text.len; from++, to++)
        if (text.data[from] == '%' && from + 2 < text.len &&
            sodium_hex2bin((unsigned char *)plain + to, 1, text.data + from + 1, 2, NULL, NULL,
                           NULL) == 0)
            from += 2;
        else
            plain[to] = text.data[from];
    return plain;
}

/* Moves the user and the password out of an HTTP URL, which ends up on command lines. */
static void take_login(struct update *u, const char **user, const char **password) {
    const char *bare = mirror_label(u->arena, u->remote), *start = strstr(u->url, "://");
    size_t len = strlen(u->url) - strlen(bare);
    if (!len || !str_starts_with(str_of(bare), STR("http")))
        return;
    struct str rest = str_bytes(start + strlen("://"), len - strlen("@")), name = rest;
    str_next_field(&rest, ':', &name);
    *user = unescaped(u->arena, name);
    *password = rest.len ? unescaped(u->arena, rest) : *password;
    /* With a user alone, it is for the machine's own credential helper to find the password. */
    u->url = **password ? bare : u->url;
}

static int prepare_access(struct update *u) {
    const char *user = value_get_text(u->remote, "user", "");
    const char *password = value_get_text(u->remote, "password", "");
    const char *key = value_get_text(u->remote, "privkey", "");
    if (*password && str_starts_with(str_of(u->url), STR("http://")) &&
        !value_truthy(value_get(u->remote, "insecure_auth")))
        return error_set(u->err, "a password is sent over plain HTTP only with insecure_auth");
    take_login(u, &user, &password);
    setenv("MANGROVE_GIT_USER", user, true);
    setenv("MANGROVE_GIT_PASSWORD", password, true);
    setenv("MANGROVE_GIT_KEY", key, true);
    if (*password) {
        configure(u, "credential.helper="); /* No other is to store it. */
        configure(u, PASSWORD_HELPER);
    }
    if (*key)
        configure(u, "core.sshCommand=" SSH_WITH_KEY);
    if (!value_truthy(value_get(u->remote, "ssl_verify")))
        configure(u, "http.sslVerify=false");
    return 0;
}

static int fetch(struct update *u) {
    static const char *const always[] = {"gc.autoDetach=false", "core.symlinks=true",
                                         "http.lowSpeedLimit=1", "http.lowSpeedTime=60"};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        configure(u, always[i]);
    const struct passwd *self = getpwuid(geteuid());
    if (self && access(getenv("HOME") ?: "", X_OK) < 0) /* It is that of who started us. */
        setenv("HOME", self->pw_dir, true);
    setenv("GIT_TERMINAL_PROMPT", "0", true);
    setenv("GIT_DIR", path_of(u, "repository"), true);
    setenv("GIT_INDEX_FILE", path_of(u, "drafts/index"), true);
    const char *attributes = path_of(u, "repository/info/attributes");
    if (!tree_exists(attributes) && (GIT(u, "init", "--quiet", "--bare", "--template=") < 0 ||
                                     file_make_parents(attributes, 0700, u->err) < 0 ||
                                     file_replace(attributes, RAW_ATTRIBUTES, 0600, u->err) < 0))
        return -1;
    if (prepare_access(u) < 0)
        return -1;
    return GIT(u, "fetch", "--quiet", "--prune", "--", u->url, "+refs/heads/*:refs/heads/*",
               "+refs/tags/*:refs/tags/*");
}

/* Returns the checkout's name. A new one is left among the drafts. */
static const char *check_out(struct update *u, const char *tree, const char *mountpoint) {
    char hash[DIGEST_HEX_SIZE];
    digest_str(DIGEST_SHA256, str_of(mountpoint), hash, u->err);
    const char *name = arena_printf(u->arena, "%s-%.12s", tree, hash);
    const char *draft = tree_join(u->arena, path_of(u, "drafts"), name);
    const char *top = tree_join(u->arena, draft, mountpoint);
    if (tree_exists(draft) || tree_exists(tree_join(u->arena, path_of(u, MIRROR_TREES), name)))
        return name;
    if (file_make_folder(top, 0755, u->err) < 0 ||
        GIT(u, "--work-tree", top, "read-tree", "--reset", "-u", tree) < 0 ||
        tree_remove(path_of(u, "drafts/index"), u->err) < 0)
        return NULL;
    return name;
}

/* Maps each environment whose ref and root exist to its checkout. */
static struct value *check_out_all(struct update *u, const struct value *layout) {
    CLEANUP(buf_free) struct buf questions = {0};
    for (size_t i = 0; i < layout->map.len; i++)
        buf_printf(&questions, "%s:%s\n", value_get_text(layout->map.entries[i].value, "ref", ""),
                   value_get_text(layout->map.entries[i].value, "root", ""));
    const char *words[] = {"cat-file", "--batch-check=%(objecttype) %(objectname)", NULL};
    if (run_git(u, buf_str(&questions), words) < 0)
        return NULL;
    struct value *list = value_map(u->arena);
    struct str answers = u->output, line, type;
    for (size_t i = 0; i < layout->map.len && str_next_field(&answers, '\n', &line); i++) {
        struct value_entry env = layout->map.entries[i];
        if (!str_next_field(&line, ' ', &type) || !str_is(type, "tree"))
            continue;
        const char *name = check_out(u, arena_str(u->arena, line).data,
                                     value_get_text(env.value, "mountpoint", ""));
        if (!name)
            return NULL;
        value_put(list, env.key, value_text(u->arena, name));
    }
    return list;
}

/* A checkout is whole on the disk before it gets its name, as it is never looked at again. */
static int promote_drafts(struct update *u) {
    const char *drafts = path_of(u, "drafts"), *trees = path_of(u, MIRROR_TREES);
    const struct value *names = tree_names(u->arena, drafts, u->err);
    if (!names)
        return -1;
    CLEANUP(closep) int fd = names->list.len ? open(drafts, O_RDONLY | O_CLOEXEC) : -1;
    if (names->list.len && syncfs(fd) < 0)
        return error_errno(u->err, "writing %s", drafts);
    for (size_t i = 0; i < names->list.len; i++) {
        const char *name = names->list.items[i]->str.data;
        if (rename(tree_join(u->arena, drafts, name), tree_join(u->arena, trees, name)) < 0)
            return error_errno(u->err, "moving a checkout into %s", trees);
    }
    return 0;
}

/* A checkout's time is when it was last in use. `list` may be NULL. */
static int mark_in_use(struct update *u, const struct value *list) {
    for (size_t i = 0; list && i < list->map.len; i++) {
        const char *path =
            tree_join(u->arena, path_of(u, MIRROR_TREES), list->map.entries[i].value->str.data);
        if (utimensat(AT_FDCWD, path, NULL, 0) < 0 && errno != ENOENT)
            return error_errno(u->err, "touching %s", path);
    }
    return 0;
}

static bool is_long_unused(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_mtime < time(NULL) - GRACE_S;
}

/* One goes back among the drafts first, so that no half of it keeps its name. */
static int remove_unused(struct update *u) {
    const char *trees = path_of(u, MIRROR_TREES), *doomed = path_of(u, "drafts/old");
    const struct value *names = tree_names(u->arena, trees, u->err);
    for (size_t i = 0; names && i < names->list.len; i++) {
        const char *path = tree_join(u->arena, trees, names->list.items[i]->str.data);
        if (is_long_unused(path) &&
            (tree_move(path, doomed, u->err) < 0 || tree_remove(doomed, u->err) < 0))
            return -1;
    }
    return names ? 0 : -1;
}

static int publish(struct update *u, const struct value *list, const struct value *before) {
    CLEANUP(buf_free) struct buf packed = {0}, held = {0};
    const char *path = path_of(u, MIRROR_LIST);
    struct error ignored;
    pack_value(&packed, list);
    bool is_same = file_read(path, packed.len, &held, &ignored) == 0 &&
                   str_equal(buf_str(&held), buf_str(&packed));
    if (promote_drafts(u) < 0 || mark_in_use(u, list) < 0 || mark_in_use(u, before) < 0)
        return -1;
    if (!is_same && file_replace(path, buf_str(&packed), 0600, u->err) < 0)
        return -1;
    return remove_unused(u);
}

static int update_locked(struct update *u, const struct value *before) {
    if (tree_remove(path_of(u, "drafts"), u->err) < 0 ||
        file_make_folder(path_of(u, "drafts"), 0700, u->err) < 0 ||
        file_make_folder(path_of(u, MIRROR_TREES), 0700, u->err) < 0 || fetch(u) < 0 ||
        GIT(u, "for-each-ref", "--format=%(refname)") < 0)
        return -1;
    const struct value *list = check_out_all(u, layout_of(u->arena, u->remote, u->output));
    return list ? publish(u, list, before) : -1;
}

int update_mirror(struct arena *arena, const char *cachedir, const struct value *remote, bool waits,
                  struct error *err) {
    struct update u = {arena,
                       remote,
                       mirror_folder(arena, cachedir, remote),
                       value_get_text(remote, "url", ""),
                       value_list(arena),
                       .err = err};
    if (file_make_folder(cachedir, 0700, err) < 0 || file_make_folder(u.folder, 0700, err) < 0)
        return -1;
    CLEANUP(closep) int lock = open(u.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | (waits ? 0 : LOCK_NB)) < 0)
        return errno == EWOULDBLOCK ? 0 : error_errno(err, "locking %s", u.folder);
    if (update_locked(&u, mirror_read(arena, cachedir, remote, err)) == 0)
        return tree_remove(path_of(&u, MIRROR_PROBLEM), err);
    file_replace(path_of(&u, MIRROR_PROBLEM), str_of(err->text), 0600, &(struct error){0});
    return -1;
}

/* Each fetch renews a folder's time. One loses its name first, so that no half of it is served. */
int update_drop_others(struct arena *arena, const char *cachedir, const struct value *folders,
                       struct error *err) {
    const char *top = tree_join(arena, cachedir, MIRROR_TOP);
    const struct value *names = tree_names(arena, top, err);
    for (size_t i = 0; names && i < names->list.len; i++) {
        const char *path = tree_join(arena, top, texts_at(names, i));
        if (texts_have(folders, texts_at(names, i)) || !is_long_unused(path))
            continue;
        CLEANUP(closep) int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        const char *doomed = arena_printf(arena, "%s.old", path);
        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 &&
            (tree_replace(path, doomed, err) < 0 || tree_remove(doomed, err) < 0))
            return -1;
    }
    return names ? 0 : -1;
}
