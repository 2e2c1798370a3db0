/* Lookups that read the controller's files, or run its programs. */
#include "base/file.h"
#include "base/process.h"
#include "base/tree_path.h"
#include "base/utf8.h"
#include "render/jinja/text.h"
#include "render/playbook/reuse.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sodium.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>

#define SMALL "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SALT_MARK " salt="

enum {
    MAX_PASSWORD_BYTES = 1 << 16,
    SALT_LENGTH = 16,
};

static bool flag(struct render *r, const struct value *options, const char *name, bool fallback) {
    struct value *given = value_get(options, name);
    return given ? jinja_truth(r, playbook_reuse(r, playbook_data_filters, "bool", given, NULL))
                 : fallback;
}

static const char *need_file(struct render *r, const char *subfolder, const char *name) {
    const char *path = playbook_find_file(r, subfolder, tree_expand_home(r->arena, name));
    if (!path)
        jinja_fail(r, "cannot find the file %s", name);
    return path;
}

static struct value *file(struct render *r, struct value *term, struct value *options) {
    struct str text =
        playbook_read_file(r, need_file(r, "files", jinja_need_str(r, term).data))->str;
    text = flag(r, options, "lstrip", false) ? jinja_strip_left(text) : text;
    return jinja_string(r, flag(r, options, "rstrip", true) ? jinja_strip_right(text) : text);
}

static struct value *template(struct render *r, struct value *term, struct value *options) {
    return playbook_render_file(r, need_file(r, "templates", jinja_need_str(r, term).data),
                                value_get(options, "template_vars"));
}

static const char *search_folder(struct render *r, size_t index) {
    const struct value *folders = playbook_search_path(r);
    return index < folders->list.len ? folders->list.items[index]->str.data : NULL;
}

static const char *play_folder(struct render *r) {
    const struct value *folder = playbook_variable(r, STR("playbook_dir"));
    return folder ? jinja_need_str(r, folder).data : ".";
}

/* Whether any regular file matches. */
static bool add_matches(struct render *r, struct value *found, const char *folder,
                        const char *pattern) {
    size_t before = found->list.len;
    glob_t matches;
    struct stat status;
    if (glob(tree_join(r->arena, folder, pattern), 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            if (stat(matches.gl_pathv[i], &status) == 0 && S_ISREG(status.st_mode))
                value_append(found, value_text(r->arena, matches.gl_pathv[i]));
    globfree(&matches);
    return found->list.len > before;
}

static struct value *run_fileglob(struct render *r, struct value *terms,
                                  UNUSED struct value *options) {
    struct value *found = jinja_list(r, 0);
    for (size_t i = 0; i < terms->list.len; i++) {
        const char *pattern =
                       tree_expand_home(r->arena, jinja_need_str(r, terms->list.items[i]).data),
                   *folder;
        for (size_t j = 0; (folder = search_folder(r, j)); j++)
            if (add_matches(r, found, tree_join(r->arena, folder, "files"), pattern) ||
                add_matches(r, found, folder, pattern))
                break;
    }
    return found;
}

/* A list of names, from a list or from text with commas or semicolons. */
static struct value *names_in(struct render *r, struct value *given) {
    struct value *names = jinja_list(r, 0);
    if (!given)
        return names;
    given = playbook_reuse(r, playbook_data_filters, "flatten", jinja_list_of(r, &given, 1), NULL);
    for (size_t i = 0; i < given->list.len; i++) {
        const char *at = jinja_is_undefined(given->list.items[i])
                             ? ""
                             : jinja_text(r, given->list.items[i]).data;
        for (size_t len; (len = strcspn(at += strspn(at, ",;"), ",;")); at += len)
            value_append(names, jinja_string(r, str_bytes(at, len)));
    }
    return names;
}

static const char *find_anywhere(struct render *r, const char *name) {
    static const char *const subfolders[] = {"files", "vars", "templates", "tasks"};
    const char *path = NULL;
    for (size_t i = 0; !path && i < COUNT_OF(subfolders); i++)
        path = playbook_find_file(r, subfolders[i], name);
    return path;
}

static const char *first_of(struct render *r, struct value *files, struct value *paths) {
    const struct value *names = names_in(r, files), *folders = names_in(r, paths);
    const char *path = NULL;
    for (size_t i = 0; !path && (!i || i < folders->list.len); i++)
        for (size_t j = 0; !path && j < names->list.len; j++)
            path = find_anywhere(
                r, tree_join(r->arena, folders->list.len ? folders->list.items[i]->str.data : "",
                             names->list.items[j]->str.data));
    return path;
}

static struct value *run_first_found(struct render *r, struct value *terms, struct value *options) {
    const char *path = first_of(r, value_get(options, "files"), value_get(options, "paths"));
    terms = playbook_reuse(r, playbook_data_filters, "flatten", terms, NULL);
    for (size_t i = 0; !path && i < terms->list.len; i++) {
        struct value *term = terms->list.items[i];
        options = term->type == VALUE_MAP ? term : options;
        path = first_of(r, term->type == VALUE_MAP ? value_get(term, "files") : term,
                        value_get(options, "paths"));
    }
    if (!path && !flag(r, options, "skip", false))
        jinja_fail(r, "first_found found none of its files");
    struct value *found = jinja_list(r, 1);
    if (path)
        value_append(found, value_text(r->arena, path));
    return found;
}

static struct value *ini(struct render *r, struct value *term, struct value *options) {
    struct str key = playbook_split_term(r, term, &options), line;
    if (flag(r, options, "re", false))
        jinja_fail(r, "the option 're' is not supported");
    const char *path =
        need_file(r, "files", jinja_str_or(r, value_get(options, "file"), "ansible.ini").data);
    const char *heading = arena_printf(
        r->arena, "[%s]", jinja_str_or(r, value_get(options, "section"), "global").data);
    struct value *found = value_get(options, "default") ?: jinja_string(r, STR(""));
    bool inside = value_is_text(value_get(options, "type"), "properties");
    for (struct str rest = utf8_without_bom(playbook_read_file(r, path)->str);
         str_next_field(&rest, '\n', &line);) {
        size_t cut = strcspn(line.data, "=:\n");
        struct str name = str_trim(str_slice(line, 0, cut < line.len ? cut : line.len));
        if (str_starts_with(name, STR("[")))
            inside = str_is(str_trim(line), heading);
        else if (inside && cut < line.len && name.len == key.len &&
                 !strncasecmp(name.data, key.data, key.len))
            found = jinja_string(r, str_trim(str_slice(line, cut + 1, line.len)));
    }
    return found;
}

/* The characters that `chars` names or lists. */
static struct value *alphabet(struct render *r, struct value *chars) {
    static const char *const sets[][2] = {{"ascii_letters", SMALL CAPITALS},
                                          {"ascii_lowercase", SMALL},
                                          {"ascii_uppercase", CAPITALS},
                                          {"digits", DIGITS},
                                          {"hexdigits", DIGITS "abcdefABCDEF"},
                                          {"octdigits", "01234567"},
                                          {"punctuation", "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"}};
    struct value *all = jinja_list(r, 0), *names = names_in(r, chars);
    for (size_t i = 0; i < names->list.len; i++) {
        struct value *letters = names->list.items[i];
        for (size_t j = 0; j < COUNT_OF(sets); j++)
            letters =
                value_is_text(letters, sets[j][0]) ? value_text(r->arena, sets[j][1]) : letters;
        jinja_extend(r, all, letters);
    }
    return all->list.len ? all
                         : jinja_items(r, jinja_string(r, STR(SMALL CAPITALS DIGITS ".,:-_")));
}

static const char *random_text(struct render *r, const struct value *letters, int64_t length) {
    size_t start = r->out.len;
    while (length-- > 0)
        jinja_emit(r, letters->list.items[randombytes_uniform((uint32_t)letters->list.len)]->str);
    return jinja_take(r, start)->str.data;
}

/* Sets `*line` to what the file holds, after storing `*line` in one that is new, and adding `salt`
 * to one that has none. The lock has runs that start together agree on one password. */
static int remember(struct arena *arena, const char *path, const char **line, const char *salt,
                    struct error *err) {
    if (file_make_parents(path, 0700, err) < 0)
        return -1;
    CLEANUP(closep)
    int folder = open(tree_dirname(arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(buf_free) struct buf text = {0};
    if (folder < 0 || flock(folder, LOCK_EX) < 0)
        return error_errno(err, "locking the folder of %s", path);
    bool known = file_read(path, MAX_PASSWORD_BYTES, &text, err) == 0;
    if (!known && err->code != ENOENT)
        return -1;
    *line = known ? arena_str(arena, jinja_strip_right(buf_str(&text))).data : *line;
    if (salt && !strstr(*line, SALT_MARK))
        *line = arena_printf(arena, "%s" SALT_MARK "%s", *line, salt);
    else if (known)
        return 0;
    return file_replace(path, str_of(arena_printf(arena, "%s\n", *line)), 0600, err);
}

static struct value *password(struct render *r, struct value *term, struct value *options) {
    const char *name = tree_expand_home(r->arena, playbook_split_term(r, term, &options).data);
    struct value *method = value_get(options, "encrypt"), *given = value_get(options, "length");
    int64_t length = 20;
    if ((given && !str_to_int(jinja_text(r, given), &length)) || length < 1 ||
        length > MAX_PASSWORD_BYTES / 8)
        jinja_fail(r, "the length is from 1 to %d", MAX_PASSWORD_BYTES / 8);
    if (value_get(options, "seed"))
        jinja_fail(r, "the option 'seed' is not supported");
    const char *line = random_text(r, alphabet(r, value_get(options, "chars")), length);
    const char *salt =
        random_text(r, alphabet(r, jinja_string(r, STR("ascii_letters,digits"))), SALT_LENGTH);
    if (strcmp(name, "/dev/null") != 0 &&
        remember(r->arena, tree_join(r->arena, play_folder(r), name), &line,
                 jinja_truth(r, method) ? salt : NULL, r->err) < 0)
        jinja_rethrow(r);
    const char *mark = strstr(line, SALT_MARK);
    struct value *plain =
        jinja_string(r, mark ? str_bytes(line, (size_t)(mark - line)) : str_of(line));
    if (!jinja_truth(r, method))
        return plain;
    salt = mark ? mark + strlen(SALT_MARK) : salt;
    return playbook_hash_password(r, plain->str.data, jinja_text(r, method),
                                  jinja_string(r, str_bytes(salt, strcspn(salt, " "))), NULL);
}

static struct value *capture(struct arena *arena, const char *command, const char *folder,
                             struct error *err) {
    CLEANUP(process_result_free) struct process_result ended = {0};
    const char *argv[] = {"/bin/sh", "-c", command, NULL};
    if (process_run(&(struct process_spec){argv, .cwd = folder}, &ended, err) < 0)
        return NULL;
    if (!ended.status)
        return value_str(arena, jinja_strip_right(buf_str(&ended.out)));
    error_format(err, 0, "the command ended with status %d: %s", ended.status,
                 buf_text(&ended.err));
    return NULL;
}

static struct value *output(struct render *r, struct value *term, UNUSED struct value *options) {
    return playbook_checked(r, capture(r->arena, jinja_text(r, term).data, play_folder(r), r->err));
}

static struct value *run_lines(struct render *r, struct value *terms, struct value *options) {
    struct value *lines = jinja_list(r, 0);
    for (size_t i = 0; i < terms->list.len; i++)
        jinja_extend(r, lines,
                     playbook_reuse(r, jinja_str_methods, "splitlines",
                                    output(r, terms->list.items[i], options), NULL));
    return lines;
}

#define FOR_EACH_TERM(function)                                                                    \
    static struct value *each_##function(struct render *r, struct value *terms,                    \
                                         struct value *options) {                                  \
        return playbook_each(r, terms, options, function);                                         \
    }
FOR_EACH_TERM(file)
FOR_EACH_TERM(ini)
FOR_EACH_TERM(output)
FOR_EACH_TERM(password)
FOR_EACH_TERM(template)

const struct lookup playbook_files_lookups[] = {
    {"file", each_file},   {"fileglob", run_fileglob},  {"first_found", run_first_found},
    {"ini", each_ini},     {"lines", run_lines},        {"password", each_password},
    {"pipe", each_output}, {"template", each_template}, {0},
};
