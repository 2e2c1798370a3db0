/* Packages through dnf, or through yum where there is no dnf. It uses only what both understand. */
#include "agent/job_data.h"
#include "agent/system/pkg_backend.h"
#include "agent/system/program.h"
#include "agent/system/texts.h"

#define VERSION_FORMAT "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}"
#define UPDATES_AVAILABLE 100 /* An exit code of check-update. */

struct rpm_facts {
    struct str arch, database;
};

static const struct rpm_facts *rpm_facts(struct function_context *ctx, struct error *err) {
    static const char key;
    struct rpm_facts *facts = job_data(ctx, &key, sizeof *facts);
    if (facts->arch.len)
        return facts;
    const char *output =
        program_output(program_new(ctx, "rpm", "--eval", "%{_host_cpu} %{_dbpath}", NULL), err);
    if (!output)
        return NULL;
    facts->database = str_of(output);
    str_next_field(&facts->database, ' ', &facts->arch);
    return facts;
}

static bool is_native(const struct rpm_facts *facts, struct str arch) {
    return str_equal(arch, facts->arch) || str_is(arch, "noarch") ||
           (str_is(arch, "ppc64le") && str_is(facts->arch, "powerpc64le"));
}

/* Files the row "NAME.ARCH VERSION" under the name that users know. */
static void file_row(const struct rpm_facts *facts, struct str name, struct str version,
                     struct value *versions) {
    const char *dot = memrchr(name.data, '.', name.len);
    size_t stem = dot ? (size_t)(dot - name.data) : 0;
    struct str arch = str_slice(name, stem + 1, name.len);
    if (!dot || str_is(arch, "(none)") || str_is(arch, "src"))
        return; /* rpm keeps signing keys as packages without an architecture. */
    if (str_starts_with(version, STR("0:")))
        version = pkg_version_without_epoch(version);
    texts_file_under(versions, is_native(facts, arch) ? str_slice(name, 0, stem) : name, version);
}

static int dnf_read(struct function_context *ctx, struct pkg_inventory *inventory,
                    struct error *err) {
    static const char *const files[] = {"rpmdb.sqlite", "Packages", "Packages.db"};
    const struct rpm_facts *facts = rpm_facts(ctx, err);
    struct program *query = program_new(ctx, "rpm", "-qa", "--nodigest", "--nosignature", "--qf",
                                        "%{NAME}.%{ARCH} " VERSION_FORMAT "\\n", NULL);
    if (!facts || program_run(query, err) < 0)
        return -1;
    for (struct str rest = query->result.out->str, name, version;
         texts_next_word(&rest, &name) && texts_next_word(&rest, &version);)
        file_row(facts, name, version, inventory->installed);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        value_append(inventory->database,
                     value_printf(ctx->arena, "%.*s/%s", STR_ARG(facts->database), files[i]));
    return 0;
}

static const char *dnf_inspect(struct function_context *ctx, const char *file, struct error *err) {
    return program_output(
        program_new(ctx, "rpm", "-qp", "--nosignature", "--qf", VERSION_FORMAT, "--", file, NULL),
        err);
}

static void add_each(struct program *program, const char *option, struct arg_texts values) {
    for (size_t i = 0; i < values.len; i++)
        program_add(program, arena_printf(program->ctx->arena, "%s=%s", option, values.items[i]),
                    NULL);
}

static struct program *dnf(struct function_context *ctx, const struct pkg_options *options) {
    struct program *program =
        program_new(ctx, program_exists("dnf") ? "dnf" : "yum", "-q", "-y", NULL);
    program_merge_env(program, options->env);
    if (options->fromrepo && *options->fromrepo) {
        program_add(program, "--disablerepo=*",
                    arena_printf(ctx->arena, "--enablerepo=%s", options->fromrepo), NULL);
    } else {
        add_each(program, "--disablerepo", options->disablerepo);
        add_each(program, "--enablerepo", options->enablerepo);
    }
    add_each(program, "--disableexcludes", options->disableexcludes);
    add_each(program, "--setopt", options->setopt);
    return program;
}

/* A lock is "NAME-EPOCH:VERSION-RELEASE.*", but yum puts the epoch first. */
static struct value *dnf_holds(struct function_context *ctx, struct error *err) {
    struct program *list = dnf(ctx, &(struct pkg_options){0});
    program_add(list, "versionlock", "list", NULL);
    /* Without the plugin nothing is held, and an attempt to hold says what to install. */
    if (program_run(list, err) < 0 && !strstr(err->text, "No such command"))
        return NULL;
    struct value *held = value_map(ctx->arena);
    for (struct str rest = list->result.out->str, lock; str_next_field(&rest, '\n', &lock);) {
        lock = pkg_version_without_epoch(lock);
        const char *dash = memrchr(lock.data, '-', lock.len);
        dash = dash ? memrchr(lock.data, '-', (size_t)(dash - lock.data)) : NULL;
        if (dash && lock.data[0] != '!' && str_ends_with(lock, STR(".*")))
            texts_file_under(held, str_slice(lock, 0, (size_t)(dash - lock.data)), lock);
    }
    return held;
}

/* Reads rows of name, version and repository, which wrap when they are long. */
static int read_table(const struct program *program, struct value *versions, struct error *err) {
    const struct rpm_facts *facts = rpm_facts(program->ctx, err);
    struct str row[3], rest = program->result.out->str;
    size_t filled = 0;
    for (struct str line; facts && str_next_field(&rest, '\n', &line);) {
        if (str_starts_with(line, STR("Obsoleting ")))
            break;
        if (line.len && line.data[0] != ' ')
            filled = 0; /* So a heading, which has two words, makes no row. */
        while (filled < COUNT_OF(row) && texts_next_word(&line, &row[filled]))
            if (++filled == COUNT_OF(row) && !str_trim(line).len)
                file_row(facts, row[0], row[1], versions);
    }
    return facts ? 0 : -1;
}

static void choose_newest(const struct value *versions, struct value *newest) {
    for (size_t i = 0; i < versions->map.len; i++) {
        const struct value *list = versions->map.entries[i].value;
        struct value *best = list->list.items[0];
        for (size_t j = 1; j < list->list.len; j++)
            if (pkg_version_compare_rpm(list->list.items[j]->str, best->str) > 0)
                best = list->list.items[j];
        value_put(newest, versions->map.entries[i].key, best);
    }
}

static struct value *dnf_upgrades(struct function_context *ctx, const struct pkg_options *options,
                                  struct error *err) {
    struct program *check = dnf(ctx, options);
    program_add(check, "check-update", NULL);
    int code = program_try(check, err);
    if (code > 0 && code != UPDATES_AVAILABLE)
        code = program_failure(check, err);
    struct value *versions = value_map(ctx->arena), *upgrades = value_map(ctx->arena);
    if (code < 0 || read_table(check, versions, err) < 0)
        return NULL;
    choose_newest(versions, upgrades);
    return upgrades;
}

static struct value *dnf_refresh(struct function_context *ctx, const struct pkg_options *options,
                                 struct error *err) {
    struct program *clean = dnf(ctx, options);
    program_add(clean, "clean", "expire-cache", NULL);
    const struct value *upgrades = program_run(clean, err) ? NULL : dnf_upgrades(ctx, options, err);
    if (!upgrades)
        return NULL;
    return upgrades->map.len ? value_bool(ctx->arena, true) : value_null(ctx->arena);
}

static int dnf_offers(struct function_context *ctx, struct pkg_targets targets,
                      const struct pkg_options *options, struct value *versions,
                      struct value *preferred, struct error *err) {
    struct program *list = dnf(ctx, options);
    program_add(list, "--showduplicates", "list", NULL);
    /* A lock would hide the versions that update_holds is about to allow. */
    program_add_if(list, options->update_holds, "--disableplugin=versionlock");
    for (size_t i = 0; i < targets.len; i++)
        program_add(list, targets.items[i].name, NULL);
    int code = program_try(list, err);
    if (code > 0 && !strcasestr(list->result.err->str.data, "no matching packages"))
        return program_failure(list, err);
    if (code < 0 || read_table(list, versions, err) < 0)
        return -1;
    choose_newest(versions, preferred);
    return 0;
}

/* A foreign architecture goes after the version. */
static const char *spec_of(struct arena *arena, const struct pkg_target *target) {
    static const char *const arches[] = {".i686", ".i386", ".x86_64", ".aarch64", ".noarch"};
    if (target->file || !target->version)
        return target->file ? target->file : target->name;
    struct str name = str_of(target->name);
    const char *arch = "";
    for (size_t i = 0; i < COUNT_OF(arches); i++)
        arch = str_ends_with(name, str_of(arches[i])) ? arches[i] : arch;
    name.len -= strlen(arch);
    return arena_printf(arena, "%.*s-%s%s", STR_ARG(name), target->version, arch);
}

static int dnf_change(struct function_context *ctx, enum pkg_action action,
                      struct pkg_targets targets, const struct pkg_options *options,
                      struct error *err) {
    static const char *const verbs[][2] = {
        [PKG_INSTALL] = {"install"},         [PKG_DOWNGRADE] = {"downgrade"},
        [PKG_REINSTALL] = {"reinstall"},     [PKG_UPGRADE] = {"upgrade"},
        [PKG_REMOVE] = {"remove"},           [PKG_PURGE] = {"remove"},
        [PKG_HOLD] = {"versionlock", "add"}, [PKG_UNHOLD] = {"versionlock", "delete"},
    };
    struct program *program = dnf(ctx, options);
    program_add_if(program, options->skip_verify, "--nogpgcheck");
    program_add_if(program, !options->install_recommends, "--setopt=install_weak_deps=False");
    /* dnf's `install` goes down as well as up, and so keeps a mixed set in one transaction. */
    action = action == PKG_DOWNGRADE && program_exists("dnf") ? PKG_INSTALL : action;
    program_add(program, verbs[action][0], verbs[action][1], NULL);
    for (size_t i = 0; i < targets.len; i++)
        program_add(program, spec_of(ctx->arena, &targets.items[i]), NULL);
    return program_run(program, err);
}

const struct pkg_backend pkg_dnf = {
    .family = "RedHat",
    .extension = ".rpm",
    .not_held = "",
    .compare = pkg_version_compare_rpm,
    .read = dnf_read,
    .holds = dnf_holds,
    .inspect = dnf_inspect,
    .refresh = dnf_refresh,
    .offers = dnf_offers,
    .upgrades = dnf_upgrades,
    .change = dnf_change,
};
