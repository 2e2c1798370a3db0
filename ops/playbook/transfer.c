/* The controller's half of the modules that move files. */
#include "ops/playbook/action.h"

#include "base/base64.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/json.h"
#include "render/playbook/words.h"

#include <sys/stat.h>

#define COPY_ARGS "decrypt local_follow"
#define JINJA_ARGS                                                                                 \
    "newline_sequence block_start_string block_end_string variable_start_string "                  \
    "variable_end_string comment_start_string comment_end_string trim_blocks lstrip_blocks"
#define OWNER_ARGS "owner group"

enum {
    /* For a larger file, a round trip to compare checksums is cheaper than sending it. */
    SENT_UNASKED_MAX_BYTES = 256 << 10,
    MAX_FOLDER_DEPTH = 100,
};

/* One file or folder on its way. */
struct parcel {
    const char *source; /* NULL if the bytes are in `content`. */
    struct value *content;
    const char *dest;
    bool is_folder, is_compared;
};

struct delivery {
    struct parcel *parcels;
    size_t count, cap, next;
    bool is_tree, changed;
    struct value *diffs;
};

/* A copy of the step's arguments: those among `names`, or else all others. */
static struct value *pick(struct step *step, const char *names, bool among) {
    struct value *args = value_map(step->arena);
    for (size_t i = 0; i < step->args->map.len; i++) {
        const struct value_entry *entry = &step->args->map.entries[i];
        if (words_include(names, str_of(words_as_text(step->arena, entry->key))) == among)
            value_put(args, entry->key, entry->value);
    }
    return args;
}

static bool is_set(const struct step *step, const char *name, bool fallback) {
    const struct value *value = value_get(step->args, name);
    return value ? args_as_bool(value) : fallback;
}

static const char *required(struct step *step, const char *name, struct error *err) {
    const struct value *value = value_get(step->args, name);
    if (value_truthy(value))
        return words_as_text(step->arena, value);
    error_format(err, 0, "%s needs '%s'", step->task->action, name);
    return NULL;
}

static const char *find_source(struct step *step, const char *subfolder, struct error *err) {
    const char *name = required(step, "src", err);
    return name ? vars_find_file(&step->vars, subfolder, name, err) : NULL;
}

static struct value *read_source(struct step *step, const char *path, struct error *err) {
    return project_read(step->run->project, step->arena, path, is_set(step, "decrypt", true), err);
}

static void add_parcel(struct step *step, struct parcel parcel) {
    struct delivery *d = step->memo;
    d->parcels = arena_grow(step->arena, d->parcels, d->count, &d->cap, sizeof parcel);
    d->parcels[d->count++] = parcel;
}

static int add_tree(struct step *step, const char *source, const char *dest, int depth,
                    struct error *err) {
    if (depth > MAX_FOLDER_DEPTH)
        return error_set(err, "%s lies more than %d folders deep", source, MAX_FOLDER_DEPTH);
    const struct value *names = path_list(step->arena, source, err);
    for (size_t i = 0; names && i < names->list.len; i++) {
        const char *name = names->list.items[i]->str.data;
        struct parcel parcel = {arena_printf(step->arena, "%s/%s", source, name),
                                .dest = arena_printf(step->arena, "%s/", dest)};
        if ((parcel.is_folder = path_is_folder(parcel.source)))
            parcel.dest = arena_printf(step->arena, "%s/%s", dest, name);
        add_parcel(step, parcel);
        if (parcel.is_folder && add_tree(step, parcel.source, parcel.dest, depth + 1, err) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

static struct value *ask_for_folder(struct step *step, const struct parcel *parcel,
                                    struct error *err) {
    struct value *args = pick(step, OWNER_ARGS, true),
                 *mode = value_get(step->args, "directory_mode");
    value_set_text(args, "path", parcel->dest);
    value_set_text(args, "state", "directory");
    if (mode)
        value_set(args, "mode", mode);
    return step_ask(step, "file", args, err);
}

static const char *final_path(struct step *step, const struct parcel *parcel) {
    bool into_folder = parcel->source && str_ends_with(str_of(parcel->dest), STR("/"));
    return arena_printf(step->arena, "%s%s", parcel->dest,
                        into_folder ? basename(parcel->source) : "");
}

static bool has_same_content(const struct parcel *parcel, const struct value *reply) {
    char hex[DIGEST_HEX_SIZE];
    struct error ignored;
    const struct value *checksum = value_get(value_get(reply, "stat"), "checksum");
    return checksum && digest_str(DIGEST_SHA1, parcel->content->str, hex, &ignored) == 0 &&
           value_is_text(checksum, hex);
}

/* `compared` is the reply to the comparison, or NULL. */
static struct value *ask_for_file(struct step *step, struct parcel *parcel,
                                  const struct value *compared, struct error *err) {
    if (!parcel->content && !(parcel->content = read_source(step, parcel->source, err)))
        return NULL;
    if (!compared && parcel->content->str.len > SENT_UNASKED_MAX_BYTES) {
        struct value *args = value_map(step->arena);
        parcel->is_compared = true;
        value_set_text(args, "path", final_path(step, parcel));
        return step_ask(step, "stat", args, err);
    }
    parcel->is_compared = false;
    bool same = has_same_content(parcel, compared);
    struct value *args = same ? pick(step, OWNER_ARGS " mode", true)
                              : pick(step, "src output_encoding " COPY_ARGS " " JINJA_ARGS, false);
    struct stat info;
    if (value_is_text(value_get(args, "mode"), "preserve") && parcel->source &&
        stat(parcel->source, &info) == 0)
        value_set(args, "mode", value_printf(step->arena, "0%03o", info.st_mode & 07777));
    if (same) {
        value_set_text(args, "path", final_path(step, parcel));
        return step_ask(step, "file", args, err);
    }
    value_set_text(args, "dest", parcel->dest);
    value_set(args, "content", parcel->content);
    if (parcel->source)
        value_set_text(args, "_original_basename", basename(parcel->source));
    return step_ask(step, "copy", args, err);
}

static struct value *deliver(struct step *step, struct value *reply, struct error *err) {
    struct delivery *d = step->memo;
    if (reply && d->parcels[d->next].is_compared)
        return ask_for_file(step, &d->parcels[d->next], reply, err);
    if (reply && (!d->is_tree || flag_of(reply, "failed")))
        return reply;
    if (reply) {
        d->changed |= flag_of(reply, "changed");
        if (value_is(value_get(reply, "diff"), VALUE_MAP))
            value_append(d->diffs, value_get(reply, "diff"));
        d->next++;
    }
    if (d->next < d->count) {
        struct parcel *parcel = &d->parcels[d->next];
        return parcel->is_folder ? ask_for_folder(step, parcel, err)
                                 : ask_for_file(step, parcel, NULL, err);
    }
    struct value *result = pick(step, "src dest", true);
    value_set_bool(result, "changed", d->changed);
    value_set(result, "diff", d->diffs);
    return result;
}

static void start_delivery(struct step *step, bool is_tree) {
    struct delivery *d = step->memo = arena_alloc(step->arena, sizeof *d);
    *d = (struct delivery){.is_tree = is_tree, .diffs = value_list(step->arena)};
}

static struct value *as_content(struct arena *arena, struct value *given) {
    if (given->type != VALUE_LIST && given->type != VALUE_MAP)
        return given->type == VALUE_STR ? given : value_text(arena, words_as_text(arena, given));
    CLEANUP(buf_free) struct buf json = {0};
    json_add(&json, given, &(struct json_style){.ensure_ascii = true});
    return value_str(arena, buf_str(&json));
}

/* A folder whose name ends with a slash stands for what is in it. */
static int plan_tree(struct step *step, const char *source, const char *dest, struct error *err) {
    struct str trimmed = str_of(dest);
    while (str_ends_with(trimmed, STR("/")))
        trimmed.len--;
    bool with_name = !str_ends_with(str_of(source), STR("/"));
    dest = arena_printf(step->arena, "%.*s%s%s", STR_ARG(trimmed), with_name ? "/" : "",
                        with_name ? basename(source) : "");
    if (with_name)
        add_parcel(step, (struct parcel){.dest = dest, .is_folder = true});
    return add_tree(step, source, dest, 0, err);
}

static int plan_copy(struct step *step, struct error *err) {
    struct value *content = value_get(step->args, "content");
    const char *dest = required(step, "dest", err), *source = NULL;
    if (value_is(content, VALUE_NULL))
        content = NULL;
    if (!dest || (!content && !(source = find_source(step, "files", err))))
        return -1;
    if (content && value_truthy(value_get(step->args, "src")))
        return error_set(err, "copy takes 'src' or 'content', not both");
    bool is_tree = source && path_is_folder(source);
    start_delivery(step, is_tree);
    if (is_tree)
        return plan_tree(step, source, dest, err);
    add_parcel(step, (struct parcel){source, content ? as_content(step->arena, content) : NULL,
                                     .dest = dest});
    return 0;
}

static struct value *run_copy(struct step *step, UNUSED const void *args, struct value *reply,
                              struct error *err) {
    if (is_set(step, "remote_src", false))
        return reply ?: step_ask(step, "copy", pick(step, COPY_ARGS, false), err);
    if (step->turn)
        return deliver(step, reply, err);
    return plan_copy(step, err) < 0 ? NULL : deliver(step, NULL, err);
}

static struct value *jinja_options(struct step *step) {
    struct value *options = pick(step, JINJA_ARGS, true);
    for (size_t i = 0; i < options->map.len; i++) {
        struct value_entry *option = &options->map.entries[i];
        if (str_ends_with(option->key->str, STR("_blocks")))
            option->value = value_bool(step->arena, args_as_bool(option->value));
        else if (value_is_text(option->key, "newline_sequence"))
            option->value =
                words_literal(step->arena,
                              str_of(arena_printf(step->arena, "'%s'",
                                                  words_as_text(step->arena, option->value))))
                    ?: option->value;
    }
    return options;
}

static struct value *run_template(struct step *step, UNUSED const void *args, struct value *reply,
                                  struct error *err) {
    if (step->turn)
        return deliver(step, reply, err);
    const char *dest = required(step, "dest", err);
    const char *source = dest ? find_source(step, "templates", err) : NULL;
    if (!source)
        return NULL;
    const char *encoding = value_get_text(step->args, "output_encoding", "utf-8");
    if (!words_include("utf-8 UTF-8 utf8", str_of(encoding))) {
        error_format(err, 0, "the output_encoding '%s' is not supported", encoding);
        return NULL;
    }
    struct value *more = value_map(step->arena);
    value_set_text(more, "template_destpath", dest);
    struct value *text = vars_render_file(&step->vars, source, jinja_options(step), more, err);
    if (!text)
        return NULL;
    start_delivery(step, false);
    add_parcel(step, (struct parcel){source, text, .dest = dest});
    return deliver(step, NULL, err);
}

static struct value *ask_with_content(struct step *step, const char *module, struct value *args,
                                      const char *path, struct error *err) {
    struct value *content = path ? read_source(step, path, err) : NULL;
    if (!content)
        return NULL;
    value_set(args, "content", content);
    return step_ask(step, module, args, err);
}

static struct value *run_script(struct step *step, UNUSED const void *args, struct value *reply,
                                struct error *err) {
    if (reply)
        return reply;
    const char *line = value_get_text(step->args, WORDS_RAW, NULL) ?: required(step, "cmd", err);
    struct str rest = str_of(line ?: ""), name;
    if (!line || words_next(&rest, &name, err) < 0)
        return NULL;
    struct value *sent = pick(step, "cmd decrypt", false);
    value_set_str(sent, WORDS_RAW, str_trim(rest));
    const char *path =
        vars_find_file(&step->vars, "files", words_unquote(step->arena, name).data, err);
    return ask_with_content(step, "script", sent, path, err);
}

static struct value *run_unarchive(struct step *step, UNUSED const void *args, struct value *reply,
                                   struct error *err) {
    if (reply)
        return reply;
    struct value *sent = pick(step, "copy decrypt", false);
    if (!is_set(step, "remote_src", !is_set(step, "copy", true)))
        return ask_with_content(step, "unarchive", sent, find_source(step, "files", err), err);
    value_set_bool(sent, "remote_src", true);
    return step_ask(step, "unarchive", sent, err);
}

struct fetch_args {
    const char *src, *dest;
    bool flat, fail_on_missing;
};

static const struct arg_spec fetch_spec[] = {
    ARG(struct fetch_args, src, ARG_TEXT, "The host's file.", .required = true),
    ARG(struct fetch_args, dest, ARG_TEXT, "The folder for a folder of each host.",
        .required = true),
    ARG(struct fetch_args, flat, ARG_BOOL, "Put the file at `dest` itself."),
    ARG(struct fetch_args, fail_on_missing, ARG_BOOL, "Or go on.", .fallback = "True"),
    ARG_IGNORE("validate_checksum"),
    {0},
};

/* A host may have had a say in `src`, so that cannot lead out of `dest`. */
static const char *fetched_path(struct step *step, const struct fetch_args *a, struct error *err) {
    const char *dest = path_under(step->arena, step->run->project->folder, a->dest);
    bool into_folder = str_ends_with(str_of(dest), STR("/"));
    if (a->flat && !into_folder)
        return dest;
    const char *tail =
        a->flat ? arena_printf(step->arena, "/%s", basename(a->src))
                : arena_printf(step->arena, "/%s/%s", step->host->name, a->src + (*a->src == '/'));
    if (!strstr(arena_printf(step->arena, "%s/", tail), "/../"))
        return arena_printf(step->arena, "%s%s", dest, tail + into_folder);
    error_format(err, 0, "fetching '%s' would lead out of %s", a->src, dest);
    return NULL;
}

static struct value *store_fetched(struct step *step, const char *path, struct str bytes,
                                   struct error *err) {
    CLEANUP(buf_free) struct buf old = {0};
    char checksum[DIGEST_HEX_SIZE];
    struct stat info;
    mode_t mask = umask(0);
    umask(mask);
    bool same = file_read(path, bytes.len, &old, err) == 0 && str_equal(buf_str(&old), bytes);
    mode_t mode = stat(path, &info) == 0 ? info.st_mode & 07777 : 0666 & ~mask;
    if (digest_str(DIGEST_SHA1, bytes, checksum, err) < 0 ||
        (!same &&
         (file_make_parents(path, 0755, err) < 0 || file_replace(path, bytes, mode, err) < 0)))
        return NULL;
    struct value *result = value_map(step->arena);
    value_set_bool(result, "changed", !same);
    value_set_text(result, "dest", path);
    value_set_text(result, "checksum", checksum);
    return result;
}

static struct value *run_fetch(struct step *step, const void *args, struct value *reply,
                               struct error *err) {
    const struct fetch_args *a = args;
    struct value *result = value_map(step->arena);
    const char *path = fetched_path(step, a, err);
    if (!path || step->check) {
        value_set_bool(result, "skipped", true);
        return path ? result : NULL;
    }
    if (!reply)
        return step_ask(step, "slurp", pick(step, "src", true), err);
    if (flag_of(reply, "failed")) {
        value_set_bool(reply, "failed", a->fail_on_missing);
        return reply;
    }
    CLEANUP(buf_free) struct buf bytes = {0};
    const struct value *content = value_get(reply, "content");
    if (value_is(content, VALUE_STR) && base64_decode(&bytes, content->str))
        return store_fetched(step, path, buf_str(&bytes), err);
    error_format(err, 0, "the host's answer holds no file");
    return NULL;
}

const struct action transfer_actions[] = {
    {"copy", run_copy, .module = "copy", .extra_args = "src " COPY_ARGS},
    {"template", run_template, .module = "copy", .extra_args = "src output_encoding " JINJA_ARGS},
    {"script", run_script, .module = "script", .extra_args = "cmd decrypt", .takes_words = true},
    {"unarchive", run_unarchive, .module = "unarchive", .extra_args = "copy decrypt"},
    {"fetch", run_fetch, fetch_spec, .module = "slurp"},
    {0},
};
