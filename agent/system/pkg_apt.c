/* Packages through apt. */
#include "agent/system/pkg_backend.h"
#include "agent/system/program.h"
#include "agent/system/texts.h"
#include "base/file.h"

#include <sys/stat.h>
#include <time.h>

#define STATUS_FILE "/var/lib/dpkg/status"
#define LISTS_FOLDER "/var/lib/apt/lists"
#define MAX_STATUS_BYTES ((size_t)1 << 30)

struct stanza {
    struct str package, status, architecture, version;
};

/* False at the end of the file. */
static bool next_stanza(struct str *rest, struct stanza *stanza) {
    *stanza = (struct stanza){0};
    for (struct str line, key; str_next_field(rest, '\n', &line);) {
        if (!line.len && stanza->package.len)
            break;
        if (!line.len || !strchr("PSAV", line.data[0]) || !str_next_field(&line, ':', &key))
            continue;
        struct str *field = str_is(key, "Package")        ? &stanza->package
                            : str_is(key, "Status")       ? &stanza->status
                            : str_is(key, "Architecture") ? &stanza->architecture
                            : str_is(key, "Version")      ? &stanza->version
                                                          : NULL;
        if (field)
            *field = str_trim(line);
    }
    return stanza->package.len > 0;
}

static void file_stanza(struct arena *arena, const struct stanza *stanza, struct str native,
                        struct pkg_inventory *inventory) {
    struct str name = stanza->package, arch = stanza->architecture, status = stanza->status;
    if (arch.len && !str_is(arch, "all") && !str_equal(arch, native))
        name = str_of(arena_printf(arena, "%.*s:%.*s", STR_ARG(name), STR_ARG(arch)));
    if (str_ends_with(status, STR(" installed")) || str_find(status, STR(" triggers-")) >= 0)
        texts_file_under(inventory->installed, name, stanza->version);
    else if (!str_ends_with(status, STR(" not-installed")))
        texts_file_under(inventory->residual, name, stanza->version);
    if (str_starts_with(status, STR("hold ")))
        texts_file_under(inventory->held, name, stanza->version);
}

/* Reads dpkg's own file, as apt does: that is many times quicker than dpkg-query. */
static int apt_read(struct function_context *ctx, struct pkg_inventory *inventory,
                    struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(STATUS_FILE, MAX_STATUS_BYTES, &text, err) < 0)
        return -1;
    struct stanza stanza;
    struct str rest = buf_str(&text);
    while (next_stanza(&rest, &stanza) && !str_is(stanza.package, "dpkg"))
        continue;
    struct str native = stanza.architecture;
    inventory->held = value_map(ctx->arena);
    for (rest = buf_str(&text); next_stanza(&rest, &stanza);)
        file_stanza(ctx->arena, &stanza, native, inventory);
    value_append(inventory->database, value_text(ctx->arena, STATUS_FILE));
    return 0;
}

static const char *apt_inspect(struct function_context *ctx, const char *file, struct error *err) {
    return program_output(program_new(ctx, "dpkg-deb", "--field", "--", file, "Version", NULL),
                          err);
}

/* Without Pattern-Only, apt would try an unknown name as a regular expression. */
static struct program *apt(struct function_context *ctx, const char *name,
                           const struct pkg_options *options) {
    struct program *program = program_new(ctx, name, "-q", "-o", "APT::Cmd::Pattern-Only=true",
                                          "-o", "DPkg::Lock::Timeout=300", NULL);
    program_set_env(program, "DEBIAN_FRONTEND", "noninteractive");
    program_set_env(program, "APT_LISTCHANGES_FRONTEND", "none");
    program_set_env(program, "APT_LISTBUGS_FRONTEND", "none");
    program_set_env(program, options->force_conf_new ? "UCF_FORCE_CONFFNEW" : "UCF_FORCE_CONFFOLD",
                    "1");
    program_merge_env(program, options->env);
    if (options->fromrepo && *options->fromrepo)
        program_add(program, "-t", options->fromrepo, NULL);
    return program;
}

/* For each list that apt names: True if it was fetched, None if unchanged, False if ignored. */
static struct value *read_update(struct arena *arena, struct str output) {
    struct value *lists = value_map(arena);
    for (struct str line, verb; str_next_field(&output, '\n', &line);) {
        if (!texts_next_word(&line, &verb) || verb.len < 4 || verb.data[3] != ':')
            continue;
        const char *size =
            str_ends_with(line, STR("B]")) ? memrchr(line.data, '[', line.len) : NULL;
        line.len = size ? (size_t)(size - line.data) : line.len;
        value_put(lists, value_str(arena, str_trim(line)),
                  str_starts_with(verb, STR("Hit"))
                      ? value_null(arena)
                      : value_bool(arena, str_starts_with(verb, STR("Get"))));
    }
    return lists;
}

static struct value *apt_refresh(struct function_context *ctx, const struct pkg_options *options,
                                 struct error *err) {
    struct stat lists;
    if (options->cache_valid_time > 0 && stat(LISTS_FOLDER, &lists) == 0 &&
        time(NULL) - lists.st_mtime < options->cache_valid_time)
        return value_map(ctx->arena);
    /* `fromrepo` may name a release that only this update makes known. */
    struct program *update = apt(ctx, "apt-get", &(struct pkg_options){0});
    program_add(update, "update", NULL);
    const char *output = program_output(update, err);
    return output ? read_update(ctx->arena, str_of(output)) : NULL;
}

/* In `apt-cache policy`, a package starts at the margin. Its versions start in column 5, after
 * stars if installed, and their origins further in. */
static void read_policy(struct str output, struct value *versions, struct value *preferred) {
    struct arena *arena = versions->map.arena;
    struct str name = {0};
    for (struct str line, word; str_next_field(&output, '\n', &line);) {
        if (line.len && line.data[0] != ' ') {
            name = str_slice(line, 0, line.len - 1);
        } else if (str_starts_with(line, STR("  Candidate: "))) {
            word = str_slice(line, strlen("  Candidate: "), line.len);
            if (!str_is(word, "(none)"))
                value_put(preferred, value_str(arena, name), value_str(arena, word));
        } else if (line.len > 5 && line.data[4] == ' ' && line.data[5] != ' ') {
            line = str_slice(line, 5, line.len);
            texts_next_word(&line, &word);
            texts_file_under(versions, name, word);
        }
    }
}

static int apt_offers(struct function_context *ctx, struct pkg_targets targets,
                      const struct pkg_options *options, struct value *versions,
                      struct value *preferred, struct error *err) {
    struct program *policy = apt(ctx, "apt-cache", options);
    program_add(policy, "policy", "--", NULL);
    for (size_t i = 0; i < targets.len; i++)
        program_add(policy, targets.items[i].name, NULL);
    if (program_run(policy, err) < 0)
        return -1;
    read_policy(policy->result.out->str, versions, preferred);
    return 0;
}

static const char *upgrade_verb(const struct pkg_options *options) {
    return options->dist_upgrade ? "dist-upgrade" : "upgrade";
}

/* A simulation prints "Inst NAME [OLD] (NEW ORIGIN)". */
static struct value *apt_upgrades(struct function_context *ctx, const struct pkg_options *options,
                                  struct error *err) {
    struct program *simulation = apt(ctx, "apt-get", options);
    program_add(simulation, "--simulate", upgrade_verb(options), NULL);
    if (program_run(simulation, err) < 0)
        return NULL;
    struct value *upgrades = value_map(ctx->arena);
    struct str rest = simulation->result.out->str;
    for (struct str line, word, name; str_next_field(&rest, '\n', &line);)
        if (texts_next_word(&line, &word) && str_is(word, "Inst") &&
            texts_next_word(&line, &name) && str_next_field(&line, '(', &word) &&
            texts_next_word(&line, &word))
            value_put(upgrades, value_str(ctx->arena, name), value_str(ctx->arena, word));
    return upgrades;
}

static void add_install_options(struct program *program, const struct pkg_options *options) {
    program_add(program, "-o",
                options->force_conf_new ? "DPkg::Options::=--force-confnew"
                                        : "DPkg::Options::=--force-confold",
                NULL);
    if (!options->force_conf_new)
        program_add(program, "-o", "DPkg::Options::=--force-confdef", NULL);
    program_add_if(program, !options->install_recommends, "--no-install-recommends");
    program_add_if(program, options->skip_verify, "--allow-unauthenticated");
}

static struct program *command_for(struct function_context *ctx, enum pkg_action action,
                                   bool has_targets, const struct pkg_options *options) {
    if (action == PKG_HOLD || action == PKG_UNHOLD)
        return program_new(ctx, "apt-mark", action == PKG_HOLD ? "hold" : "unhold", NULL);
    struct program *program = apt(ctx, "apt-get", options);
    program_add(program, "-y", NULL);
    if (action == PKG_REMOVE || action == PKG_PURGE) {
        program_add(program, action == PKG_PURGE ? "purge" : "remove", NULL);
        return program;
    }
    add_install_options(program, options);
    program_add_if(program, action == PKG_DOWNGRADE, "--allow-downgrades");
    program_add_if(program, action == PKG_REINSTALL, "--reinstall");
    program_add_if(program, action == PKG_UPGRADE && has_targets, "--only-upgrade");
    program_add(program, has_targets ? "install" : upgrade_verb(options), NULL);
    return program;
}

static int apt_change(struct function_context *ctx, enum pkg_action action,
                      struct pkg_targets targets, const struct pkg_options *options,
                      struct error *err) {
    struct program *program = command_for(ctx, action, targets.len > 0, options);
    program_add(program, "--", NULL);
    for (const struct pkg_target *t = targets.items; t && t < targets.items + targets.len; t++)
        program_add(program,
                    t->file      ? t->file
                    : t->version ? arena_printf(ctx->arena, "%s=%s", t->name, t->version)
                                 : t->name,
                    NULL);
    return program_run(program, err);
}

const struct pkg_backend pkg_apt = {
    .family = "Debian",
    .extension = ".deb",
    .not_held = "install",
    .has_residue = true,
    .compare = pkg_version_compare_deb,
    .read = apt_read,
    .inspect = apt_inspect,
    .refresh = apt_refresh,
    .offers = apt_offers,
    .upgrades = apt_upgrades,
    .change = apt_change,
};
