#include "router/ssh/target.h"

#include "base/file.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

/* ssh runs this for each question that it has. An unknown host key is refused. */
static const char answerer[] = "#!/bin/sh\n"
                               "case $1 in\n"
                               "*'(yes/no'*) echo no ;;\n"
                               "*assphrase*) printf '%s\\n' \"$MANGROVE_PASSPHRASE\" ;;\n"
                               "*assword*) printf '%s\\n' \"$MANGROVE_PASSWORD\" ;;\n"
                               "*) echo no ;;\n"
                               "esac\n";

struct word_list {
    struct arena *arena;
    const char **items;
    size_t len, cap;
};

static void add(struct word_list *list, const char *word) {
    list->items = arena_grow(list->arena, list->items, list->len, &list->cap, sizeof word);
    list->items[list->len++] = word;
}

static void add_pair(struct word_list *list, const char *flag, const char *value) {
    if (value) {
        add(list, flag);
        add(list, value);
    }
}

static int check_name(const char *what, const char *name, const char *extra, struct error *err) {
    const char *rest = name;
    while (*rest && (isalnum((unsigned char)*rest) || *rest & 0x80 || strchr(extra, *rest)))
        rest++;
    if (!*name || *name == '-' || *rest)
        return error_set(err,
                         "'%s' is no %s: one has only letters, digits and %s, and no dash first",
                         name, what, extra);
    return 0;
}

static void close_file(void *fd) {
    closep(fd);
}

/* Secrets reach ssh in its environment, which unlike its arguments no other user can read. */
static int add_secrets(struct word_list *env, const struct ssh_target *target, struct error *err) {
    struct arena *arena = env->arena;
    int *fd = arena_alloc(arena, sizeof *fd);
    if ((*fd = memfd_create("askpass", MFD_CLOEXEC)) < 0)
        return error_errno(err, "preparing to give ssh a password");
    arena_defer(arena, close_file, fd);
    add(env, arena_printf(arena, "SSH_ASKPASS=/proc/%d/fd/%d", (int)getpid(), *fd));
    add(env, "SSH_ASKPASS_REQUIRE=force");
    add(env, arena_printf(arena, "MANGROVE_PASSWORD=%s", target->password ?: ""));
    add(env, arena_printf(arena, "MANGROVE_PASSPHRASE=%s", target->key_passphrase ?: ""));
    return file_write_all(*fd, str_of(answerer), err);
}

/* Of two values for one option ssh takes the first, so the user's own go between what must hold and
 * what is only a default. */
static void add_options(struct word_list *argv, const struct ssh_target *target, bool has_secret) {
    struct arena *arena = argv->arena;
    add(argv, "-T");
    add_pair(argv, "-o", has_secret ? "BatchMode=no" : "BatchMode=yes");
    add_pair(argv, "-o", "RemoteCommand=none");
    add_pair(argv, "-l", target->user);
    add_pair(argv, "-p", target->port ? arena_printf(arena, "%" PRId64, target->port) : NULL);
    add_pair(argv, "-i", target->key_file);
    add_pair(argv, "-o", target->ignores_host_keys ? "StrictHostKeyChecking=no" : NULL);
    if (target->shared_socket) {
        add_pair(argv, "-o", "ControlMaster=auto");
        add_pair(argv, "-o", "ControlPersist=1");
        add_pair(argv, "-S", target->shared_socket);
    }
    for (size_t i = 0; target->arguments && i < target->arguments->list.len; i++)
        add(argv, target->arguments->list.items[i]->str.data);
    int64_t timeout_s = target->timeout_s ?: SSH_DEFAULT_TIMEOUT_S;
    add_pair(argv, "-o", arena_printf(arena, "ConnectTimeout=%" PRId64, timeout_s));
    add_pair(argv, "-o", "ServerAliveInterval=10");
    add_pair(argv, "-o", "NumberOfPasswordPrompts=1");
}

int ssh_command_build(struct arena *arena, const struct ssh_target *target, const char *text,
                      struct ssh_command *command, struct error *err) {
    if (check_name("host name or address", target->host, "._-:%", err) < 0 ||
        (target->user && check_name("user name", target->user, "._-@\\", err) < 0))
        return -1;
    struct word_list argv = {.arena = arena}, env = {.arena = arena};
    bool has_secret = target->password || target->key_passphrase;
    if (has_secret && add_secrets(&env, target, err) < 0)
        return -1;
    for (char **variable = environ; *variable; variable++)
        if (!has_secret || !str_starts_with(str_of(*variable), STR("SSH_ASKPASS")))
            add(&env, *variable);
    add(&env, NULL);
    add(&argv, "ssh");
    add_options(&argv, target, has_secret);
    add_pair(&argv, "--", target->host);
    add(&argv, text);
    add(&argv, NULL);
    *command = (struct ssh_command){argv.items, env.items};
    return 0;
}

/* Between single quotes, csh still reads `!`, and fish reads backslashes. */
static void add_quoted(struct buf *text, const char *word) {
    buf_add_text(text, " '");
    for (; *word; word++) {
        if (strchr("'!\\", *word))
            buf_printf(text, "'\\%c'", *word);
        else
            buf_add_char(text, *word);
    }
    buf_add_char(text, '\'');
}

const char *ssh_command_text(struct arena *arena, const struct ssh_target *target,
                             const char *prompt, const char *const *words) {
    CLEANUP(buf_free) struct buf text = {0};
    if (target->sudo_user) {
        bool asks = prompt && target->sudo_password;
        buf_printf(&text,
                   "/bin/sh -c '[ \"$(id -un)\" = \"$0\" ] || "
                   "set -- sudo -H %s%s -u \"$0\" -- \"$@\"; exec \"$@\"%s'",
                   asks ? "-S -p " : "-n", asks ? prompt : "", prompt ? " 2>&1" : "");
        add_quoted(&text, target->sudo_user);
    }
    for (; *words; words++)
        add_quoted(&text, *words);
    return arena_str(arena, str_trim(buf_str(&text))).data;
}
