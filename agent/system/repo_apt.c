/* apt's repositories. Only the lines concerned are changed, and .sources files are only read. */
#include "agent/system/apt_source.h"
#include "agent/system/apt_stanzas.h"
#include "agent/system/repo.h"
#include "agent/system/texts.h"

#define MAIN_LIST "/etc/apt/sources.list"
#define PARTS "/etc/apt/sources.list.d"
#define STANZAS_SUFFIX ".sources"

enum form {
    LINES,
    STANZAS,
    FORMS
};

/* Steps through the repositories in all files of one form. */
struct cursor {
    struct repo_files files;
    size_t file_index, next_line;
    struct textfile *file;
    size_t line;
    struct apt_source source;
};

static int start(struct arena *arena, enum form form, struct cursor *at, struct error *err) {
    *at = (struct cursor){0};
    if (form == LINES)
        return repo_load_files(arena, MAIN_LIST, PARTS, ".list", &at->files, err);
    if (repo_load_files(arena, NULL, PARTS, STANZAS_SUFFIX, &at->files, err) < 0)
        return -1;
    for (size_t i = 0; i < at->files.len; i++)
        at->files.items[i].lines = apt_stanzas_as_lines(arena, &at->files.items[i]);
    return 0;
}

static bool advance(struct arena *arena, struct cursor *at) {
    for (; at->file_index < at->files.len; at->file_index++, at->next_line = 0)
        for (at->file = &at->files.items[at->file_index];
             at->next_line < at->file->lines->list.len;)
            if (apt_source_parse(arena, textfile_line(at->file, at->line = at->next_line++),
                                 &at->source))
                return true;
    return false;
}

static struct value *describe(struct arena *arena, const struct cursor *at) {
    struct value *about =
        apt_source_describe(arena, &at->source, textfile_line(at->file, at->line));
    value_set_text(about, "file", at->file->path);
    value_set_bool(about, "enabled", !at->source.disabled);
    return about;
}

static struct value *list(struct function_context *ctx, UNUSED const struct repo_request *request,
                          struct error *err) {
    struct value *all = value_map(ctx->arena);
    struct cursor at;
    for (enum form form = LINES; form < FORMS; form++) {
        if (start(ctx->arena, form, &at, err) < 0)
            return NULL;
        while (advance(ctx->arena, &at)) {
            if (!value_get(all, at.source.uri))
                value_set(all, at.source.uri, value_list(ctx->arena));
            value_append(value_get(all, at.source.uri), describe(ctx->arena, &at));
        }
    }
    return all;
}

static int read_request(struct arena *arena, const struct repo_request *request,
                        struct apt_source *wanted, struct error *err) {
    if (!apt_source_parse(arena, str_of(request->repo), wanted))
        return error_set(err, "'%s' is not a line like 'deb URI DIST COMPONENT'", request->repo);
    int enabled = repo_is_enabled(request, !wanted->disabled, err);
    wanted->disabled = !enabled;
    if (texts_unless_empty(request->dist))
        wanted->dist = request->dist;
    if (texts_of_args(arena, request->comps)->list.len)
        wanted->comps = texts_of_args(arena, request->comps);
    const char *architectures =
        texts_join(arena, texts_of_args(arena, request->architectures), ",");
    if (*architectures)
        apt_source_set_architectures(wanted, architectures);
    for (size_t i = 0; i < request->comments.len; i++)
        wanted->comment = arena_printf(arena, "%s%s%s", i ? wanted->comment : "", i ? " " : "",
                                       request->comments.items[i]);
    if (strpbrk(apt_source_format(arena, wanted), "\r\n"))
        return error_set(err, "a repository must fit on one line");
    return enabled < 0 ? -1 : 0;
}

/* Leaves `at` on the line that is most like `wanted`, or with no `file`. */
static int find(struct arena *arena, enum form form, const struct apt_source *wanted,
                struct cursor *at, struct error *err) {
    if (start(arena, form, at, err) < 0)
        return -1;
    int best = 0;
    for (struct cursor next = *at; advance(arena, &next);) {
        if (!apt_source_overlaps(arena, &next.source, wanted))
            continue;
        int score = 1 + 2 * !next.source.disabled + apt_source_equal(arena, &next.source, wanted);
        if (score > best) {
            best = score;
            *at = next;
        }
    }
    return 0;
}

/* 1 if an enabled stanza has all that `wanted` says, else 0. Fails if one has what is to go. */
static int consult_stanzas(struct arena *arena, const struct apt_source *wanted, bool is_to_go,
                           struct error *err) {
    struct cursor at;
    if (find(arena, STANZAS, wanted, &at, err) < 0)
        return -1;
    if (!at.file || at.source.disabled)
        return 0;
    if (is_to_go)
        return error_set(err, "%s has this repository, and only a file state can edit that",
                         at.file->path);
    return !texts_without(arena, wanted->comps, at.source.comps)->list.len &&
           !texts_without(arena, wanted->options, at.source.options)->list.len;
}

/* Elsewhere than on Ubuntu and its kin, a formula's `ppa` is passed over for its line. */
static const char *ppa_of(const struct function_context *ctx, const struct repo_request *request) {
    const struct value *os = value_get(ctx->grains, "os");
    bool ubuntu = value_is_text(os, "Ubuntu") || value_is_text(os, "Mint");
    const char *name = ubuntu && request->ppa ? request->ppa : request->repo;
    if (str_starts_with(str_of(name), STR("ppa:")))
        return name + strlen("ppa:");
    return name == request->repo ? NULL : name;
}

/* Returns 1, 0 or -1. */
static int has_ppa(struct arena *arena, const char *ppa, struct error *err) {
    const char *path = arena_printf(arena, ".net/%s/ubuntu", ppa);
    struct cursor at;
    for (enum form form = LINES; form < FORMS; form++) {
        if (start(arena, form, &at, err) < 0)
            return -1;
        while (advance(arena, &at))
            if (!at.source.disabled && strstr(at.source.uri, "ppa.launchpad") &&
                strstr(at.source.uri, path))
                return 1;
    }
    return 0;
}

static int refresh(struct function_context *ctx, UNUSED const void *data, struct error *err) {
    return function_call(ctx, STR("pkg.refresh_db"), NULL, NULL, err) ? 0 : -1;
}

static int conclude(struct work *work, const struct repo_request *request) {
    if (request->refresh && work_is_pending(work))
        work_call(work, refresh, NULL);
    return 0;
}

static int set_ppa(struct work *work, const struct repo_request *request, const char *ppa,
                   bool wanted, struct error *err) {
    int has = has_ppa(work->ctx->arena, ppa, err);
    if (has < 0 || has == wanted)
        return has < 0 ? -1 : 0;
    const char *name = arena_printf(work->ctx->arena, "ppa:%s", ppa);
    struct program *tool = work_run(work, program_new(work->ctx, "add-apt-repository", "-y", NULL));
    program_add_if(tool, !wanted, "--remove");
    program_add(tool, name, NULL);
    work_note_text(work, "repo", name);
    return conclude(work, request);
}

static struct value *get(struct function_context *ctx, const struct repo_request *request,
                         struct error *err) {
    struct apt_source wanted;
    struct cursor at;
    if (read_request(ctx->arena, request, &wanted, err) < 0 ||
        find(ctx->arena, LINES, &wanted, &at, err) < 0 ||
        (!at.file && find(ctx->arena, STANZAS, &wanted, &at, err) < 0))
        return NULL;
    return at.file ? describe(ctx->arena, &at) : value_map(ctx->arena);
}

static int write_line(struct work *work, const struct repo_request *request, struct cursor *at,
                      const char *line, struct error *err) {
    const char *path = request->file ? request->file : at->file ? at->file->path : MAIN_LIST;
    bool stays = at->file && strcmp(at->file->path, path) == 0;
    struct textfile file;
    if (textfile_load(work->ctx->arena, path, &file, err) < 0)
        return -1;
    if (request->clean_file)
        file.lines = value_list(work->ctx->arena);
    textfile_set(&file, stays ? at->line : SIZE_MAX, line);
    work_publish(work, &file);
    if (at->file && !stays) {
        textfile_set(at->file, at->line, NULL);
        work_publish(work, at->file);
    }
    return 0;
}

static int check_file(const struct repo_request *request, struct error *err) {
    if (request->file && str_ends_with(str_of(request->file), STR(STANZAS_SUFFIX)))
        return error_set(err, "apt would not understand a line in %s: use a .list file",
                         request->file);
    return request->clean_file && !request->file ? error_set(err, "clean_file needs a file") : 0;
}

static int set(struct work *work, const struct repo_request *request, struct error *err) {
    struct arena *arena = work->ctx->arena;
    const char *ppa = ppa_of(work->ctx, request);
    if (ppa) {
        int enabled = repo_is_enabled(request, true, err);
        return enabled < 0 ? -1 : set_ppa(work, request, ppa, enabled, err);
    }
    struct apt_source wanted;
    struct cursor at;
    if (check_file(request, err) < 0 || read_request(arena, request, &wanted, err) < 0 ||
        find(arena, LINES, &wanted, &at, err) < 0)
        return -1;
    int is_stanza = consult_stanzas(arena, &wanted, wanted.disabled, err);
    if (is_stanza < 0)
        return -1;
    if (at.file && !*wanted.comment)
        wanted.comment = at.source.comment;
    bool changes = !is_stanza && (!at.file || !apt_source_equal(arena, &at.source, &wanted) ||
                                  !str_equal(str_trim(str_of(at.source.comment)),
                                             str_trim(str_of(wanted.comment))));
    const char *signer = apt_source_option(&wanted, "signed-by=");
    const char *keyring = *signer == '/' ? signer : NULL;
    const char *line = apt_source_format(arena, &wanted);
    struct str old_line = at.file ? textfile_line(at.file, at.line) : STR("");
    if (repo_trust_key(work, request, keyring, changes, err) < 0 ||
        (changes && write_line(work, request, &at, line, err) < 0))
        return -1;
    if (changes && !at.file)
        work_note_text(work, "repo", request->repo);
    else if (changes)
        repo_note_differences(work, apt_source_describe(arena, &at.source, old_line),
                              apt_source_describe(arena, &wanted, str_of(line)));
    return conclude(work, request);
}

/* Takes the unwanted components out of one file, and removes a part that is left without any. */
static void remove_from(struct work *work, struct textfile *file, const struct apt_source *gone) {
    struct arena *arena = work->ctx->arena;
    bool edited = false, needed = strcmp(file->path, MAIN_LIST) == 0;
    for (struct cursor at = {.files = {file, 1}}; advance(arena, &at);) {
        if (!apt_source_overlaps(arena, &at.source, gone)) {
            needed = true;
            continue;
        }
        at.source.comps = texts_without(arena, at.source.comps, gone->comps);
        bool kept = gone->comps->list.len && at.source.comps->list.len;
        textfile_set(file, at.line, kept ? apt_source_format(arena, &at.source) : NULL);
        needed |= kept;
        edited = true;
    }
    if (edited && needed)
        work_publish(work, file);
    else if (edited)
        work_remove(work, file->path);
}

static int withdraw(struct work *work, const struct repo_request *request, struct error *err) {
    const char *ppa = ppa_of(work->ctx, request);
    if (ppa)
        return set_ppa(work, request, ppa, false, err);
    struct apt_source gone;
    struct cursor at;
    /* Formulas also name dnf's repositories here. */
    if (!apt_source_parse(work->ctx->arena, str_of(request->repo), &gone))
        return 0;
    if (read_request(work->ctx->arena, request, &gone, err) < 0 ||
        consult_stanzas(work->ctx->arena, &gone, true, err) < 0 ||
        start(work->ctx->arena, LINES, &at, err) < 0)
        return -1;
    for (size_t i = 0; i < at.files.len; i++)
        remove_from(work, &at.files.items[i], &gone);
    work_note_text(work, "repo", request->repo);
    const struct value *ids = repo_key_ids(work->ctx->arena, request);
    for (size_t i = 0; work_is_pending(work) && i < ids->list.len; i++) {
        work_run(work, program_new(work->ctx, "apt-key", "del", texts_at(ids, i), NULL));
        work_note_text(work, "keyid", texts_at(ids, i));
    }
    return conclude(work, request);
}

const struct repo_backend repo_apt = {list, get, set, withdraw};
