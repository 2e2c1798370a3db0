#include "agent/system/git.h"

#include "agent/fs/tree.h"
#include "agent/system/scratch.h"
#include "agent/system/texts.h"
#include "base/buf.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

const struct arg_spec git_access_spec[] = {
    ARG(struct git_access, user, ARG_TEXT, "The user to run git as.", .keyword_only = true),
    ARG(struct git_access, identity, ARG_TEXTS, "Private keys for SSH: paths or salt:// URLs.",
        .keyword_only = true),
    ARG(struct git_access, https_user, ARG_TEXT, "The user for HTTPS.", .keyword_only = true),
    ARG(struct git_access, https_pass, ARG_TEXT, "Their password.", .keyword_only = true),
    ARG_IGNORE("password"),
    ARG_IGNORE("output_encoding"),
    ARG_IGNORE("saltenv"),
    ARG_IGNORE("ignore_retcode"),
    {0},
};

static const char *identity_path(const struct git *git, const char *identity, struct error *err) {
    if (!str_starts_with(str_of(identity), STR("salt://")))
        return tree_expand_home(git->ctx->arena, identity);
    struct source source;
    if (source_named(git->ctx, identity, NULL, &source, err) < 0)
        return NULL;
    return scratch_from_source(git->ctx, (struct scratch_spec){.owner = git->user, .mode = 0400},
                               &source, err);
}

/* Git gives this command to a shell, so the paths travel in variables of their own. */
static int use_identities(struct git *git, struct arg_texts identities, struct error *err) {
    CLEANUP(buf_free) struct buf command = {0};
    buf_add_text(&command, "ssh -o BatchMode=yes -o IdentitiesOnly=yes");
    for (size_t i = 0; i < identities.len; i++) {
        const char *variable = arena_printf(git->ctx->arena, "MANGROVE_IDENTITY_%zu", i);
        const char *path = identity_path(git, identities.items[i], err);
        if (!path)
            return -1;
        value_set_text(git->env, variable, path);
        buf_printf(&command, " -i \"$%s\"", variable);
    }
    value_set_str(git->env, "GIT_SSH_COMMAND", buf_str(&command));
    return 0;
}

/* The header goes to this one URL, so not to another host that a submodule names. */
static int use_password(struct git *git, const char *url, const struct git_access *access,
                        struct error *err) {
    struct arena *arena = git->ctx->arena;
    if (strncasecmp(url, "https://", strlen("https://")) != 0)
        return error_set(err, "https_user needs an https:// URL");
    struct str plain = value_printf(arena, "%s:%s", access->https_user,
                                    access->https_pass ? access->https_pass : "")
                           ->str;
    size_t size = sodium_base64_encoded_len(plain.len, sodium_base64_VARIANT_ORIGINAL);
    const char *encoded =
        sodium_bin2base64(arena_alloc(arena, size), size, (const unsigned char *)plain.data,
                          plain.len, sodium_base64_VARIANT_ORIGINAL);
    value_set_text(git->env, "GIT_CONFIG_COUNT", "1");
    value_set(git->env, "GIT_CONFIG_KEY_0", value_printf(arena, "http.%s.extraHeader", url));
    value_set(git->env, "GIT_CONFIG_VALUE_0",
              value_printf(arena, "Authorization: Basic %s", encoded));
    return 0;
}

int git_open(struct git *git, struct function_context *ctx, const char *folder, const char *url,
             const struct git_access *access, struct error *err) {
    *git = (struct git){ctx, folder, access->user && *access->user ? access->user : NULL,
                        value_map(ctx->arena)};
    value_set_text(git->env, "GIT_TERMINAL_PROMPT", "0");
    value_set_text(git->env, "GIT_OPTIONAL_LOCKS", "0"); /* So `status` writes nothing. */
    if (url && access->https_user && use_password(git, url, access, err) < 0)
        return -1;
    return access->identity.len ? use_identities(git, access->identity, err) : 0;
}

struct program *git_program(const struct git *git, const char *verb) {
    struct program *program = program_new(git->ctx, "git", NULL);
    program_add_option(program, "-C", git->folder);
    program_add(program, verb, NULL);
    program->options.runas = git->user;
    for (size_t i = 0; i < git->env->map.len; i++)
        value_put(program->options.env, git->env->map.entries[i].key,
                  git->env->map.entries[i].value);
    return program;
}

const char *git_redact(struct arena *arena, const char *text) {
    CLEANUP(buf_free) struct buf out = {0};
    for (const char *start; (start = strcasestr(text, "http"));) {
        const char *host = start + strlen("http") + (start[4] == 's');
        const char *at = NULL;
        if (strncmp(host, "://", 3) == 0) {
            host += 3;
            at = memrchr(host, '@', strcspn(host, "/ \n"));
        }
        buf_printf(&out, "%.*s%s", (int)(host - text), text, at ? "<redacted>" : "");
        text = at ? at : host;
    }
    return arena_printf(arena, "%s%s", buf_text(&out), text);
}

static int failure(struct program *program, struct error *err) {
    program_failure(program, err);
    return error_set(err, "%s", git_redact(program->ctx->arena, err->text));
}

int git_finish(struct program *program, struct error *err) {
    int code = program_try(program, err);
    return code > 0 ? failure(program, err) : code;
}

static struct program *with_words(struct program *program, va_list words) {
    for (const char *word; (word = va_arg(words, const char *));)
        program_add(program, word, NULL);
    return program;
}

int git_run(const struct git *git, struct error *err, const char *verb, ...) {
    va_list words;
    va_start(words, verb);
    struct program *program = with_words(git_program(git, verb), words);
    va_end(words);
    return git_finish(program, err);
}

static const struct value *answer(struct program *program, struct error *err) {
    int code = program_try(program, err);
    if (code > 1)
        failure(program, err);
    return code == 0 || code == 1 ? program->result.out : NULL;
}

const char *git_ask(const struct git *git, struct error *err, const char *verb, ...) {
    va_list words;
    va_start(words, verb);
    const struct value *output = answer(with_words(git_program(git, verb), words), err);
    va_end(words);
    return output ? output->str.data : NULL;
}

int git_check_name(const char *name, const char *what, struct error *err) {
    return name ? program_check_name(name, what, ":", err) : 0;
}

const char *git_commit_of(const struct git *git, const char *rev, struct error *err) {
    if (git_check_name(rev, "a revision", err) < 0)
        return NULL;
    return git_ask(git, err, "rev-parse", "--quiet", "--verify",
                   arena_printf(git->ctx->arena, "%s^{commit}", rev), NULL);
}

const char *git_current_branch(const struct git *git, struct error *err) {
    const char *ref = git_ask(git, err, "symbolic-ref", "--quiet", "HEAD", NULL);
    return ref && str_starts_with(str_of(ref), STR("refs/heads/")) ? ref + strlen("refs/heads/")
                                                                   : ref;
}

struct value *git_parse_refs(struct arena *arena, const char *text) {
    struct value *refs = value_map(arena);
    for (struct str rest = str_of(text), id, name;
         texts_next_word(&rest, &id) && texts_next_word(&rest, &name);)
        value_put(refs, value_str(arena, name), value_str(arena, id));
    return refs;
}

struct value *git_remote_refs(const struct git *git, const char *url, struct error *err) {
    struct git outside = *git;
    outside.folder = NULL;
    struct program *program = git_program(&outside, "ls-remote");
    program_add(program, "--", url, NULL);
    if (git_finish(program, err) < 0)
        return NULL;
    return git_parse_refs(git->ctx->arena, program->result.out->str.data);
}

int git_clone(const struct git *git, const char *url, const char *target, const char *branch,
              struct error *err) {
    struct program *program = git_program(git, "clone");
    program_add_option(program, "--branch", branch);
    program_add(program, "--quiet", "--", url, target, NULL);
    return git_finish(program, err);
}

int git_survey(struct arena *arena, const char *folder, bool bare, struct error *err) {
    const struct value *names = tree_names(arena, folder, err);
    if (!names)
        return err->code == ENOENT ? GIT_MISSING : -1;
    if (bare ? texts_have(names, "HEAD") && texts_have(names, "refs") : texts_have(names, ".git"))
        return GIT_REPOSITORY;
    return names->list.len ? GIT_OCCUPIED : GIT_EMPTY;
}

int git_empty_folder(struct arena *arena, const char *folder, struct error *err) {
    CLEANUP(freep) char *real = realpath(folder, NULL);
    if (real && strcmp(real, "/") == 0)
        return error_set(err, "refusing to empty the root folder");
    const struct value *names = tree_names(arena, folder, err);
    for (size_t i = 0; names && i < names->list.len; i++)
        if (tree_remove(tree_join(arena, folder, names->list.items[i]->str.data), err) < 0)
            return -1;
    return names ? 0 : -1;
}

static struct program *config(const struct git *git, const char *action, const char *key,
                              const char *value) {
    struct program *program = git_program(git, "config");
    program_add(program, git->folder ? "--local" : "--global", "--null", action, "--", key, value,
                NULL);
    return program;
}

struct value *git_config_find(const struct git *git, const char *key_regex, const char *value_regex,
                              struct error *err) {
    const struct value *output = answer(config(git, "--get-regexp", key_regex, value_regex), err);
    if (!output)
        return NULL;
    struct value *found = value_map(git->ctx->arena);
    for (struct str rest = output->str, entry, key; str_next_field(&rest, '\0', &entry);)
        if (str_next_field(&entry, '\n', &key))
            texts_file_under(found, key, entry);
    return found;
}

struct value *git_config_get(const struct git *git, const char *key, struct error *err) {
    const struct value *output = answer(config(git, "--get-all", key, NULL), err);
    if (!output)
        return NULL;
    struct value *values = value_list(git->ctx->arena);
    for (struct str rest = output->str, value; str_next_field(&rest, '\0', &value);)
        value_append(values, value_str(git->ctx->arena, value));
    return values;
}

int git_config_set(const struct git *git, const char *key, const struct value *values,
                   struct error *err) {
    for (size_t i = 0; i < values->list.len; i++)
        if (git_finish(
                config(git, i ? "--add" : "--replace-all", key, values->list.items[i]->str.data),
                err) < 0)
            return -1;
    return 0;
}

int git_config_unset(const struct git *git, const char *key, const char *value_regex, bool all,
                     struct error *err) {
    return git_finish(config(git, all ? "--unset-all" : "--unset", key, value_regex), err);
}

int git_config_open(struct git *git, struct function_context *ctx,
                    const struct git_config_args *args, struct error *err) {
    if (!args->global && !args->repo)
        return error_set(err, "either a repository or `global` is needed");
    return git_open(git, ctx, args->global ? NULL : args->repo, NULL, &args->access, err);
}

struct value *git_config_values(struct arena *arena, const struct git_config_args *args,
                                struct error *err) {
    bool single = args->value && args->value->type != VALUE_NULL;
    if (single == (args->multivar.len > 0)) {
        error_format(err, 0, "exactly one of value and multivar is needed");
        return NULL;
    }
    if (args->multivar.len == 1)
        return texts_of_args(arena, args->multivar);
    struct value *values = value_list(arena);
    if (single)
        value_append(values, value_str(arena, args_as_str(arena, args->value)));
    for (size_t i = 0; i < args->multivar.len; i++)
        value_append(values, value_text(arena, args->multivar.items[i]));
    return values;
}
