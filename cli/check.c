/* mangrove check: what Mangrove lacks to run an existing Salt installation. */
#include "agent/system/texts.h"
#include "cli/check/manifests.h"
#include "cli/check/playbook.h"
#include "cli/check/roots.h"
#include "cli/check/sls.h"
#include "cli/commands.h"
#include "conf/files.h"
#include "conf/setting.h"

#include <stdlib.h>

struct check_options {
    struct value *pillar;
};

static const struct option_spec check_specs[] = {
    OPTION('p', "pillar", OPTION_LIST, struct check_options, pillar, "FOLDER",
           "Check FOLDER as a pillar root. With any folder given, no settings are checked."),
    {0},
};

struct review {
    struct judge *judge; /* NULL if the settings only give the syntax of templates. */
    enum conf_kind kind;
};

static void hear(void *data, const char *path, const struct value *key, const char *problem) {
    const struct review *review = data;
    struct finding finding = {VERDICT_MISSING, "setting", key->str.data, problem};
    if (!problem && setting_find(key->str))
        finding.note = review->kind == CONF_MASTER ? "it has no effect in a master file"
                                                   : "it has no effect in a minion file";
    else if (!problem)
        finding.note = "it has no effect, though templates can read it";
    if (review->judge)
        report_add(review->judge->report, (struct place){path, key->line, NULL}, finding);
}

/* What the settings themselves leave open. */
static void check_sources(struct judge *judge, const struct conf *conf) {
    struct place place = {
        arena_printf(conf->arena, "%s/%s", conf->folder, setting_file_name(conf->kind)), 0, NULL};
    check_pipeline(judge, place, renderer_pipeline(conf->settings, NULL, STR("")));
    static const char *const elsewhere[] = {"gitfs_remotes", "ext_pillar"};
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++)
        if (value_truthy(value_get(conf->settings, elsewhere[i])))
            report_add(judge->report, place,
                       (struct finding){VERDICT_UNDECIDED, "setting", elsewhere[i],
                                        "its sources are not read; give a checkout as a folder"});
    if (value_get(conf->file_roots, "__env__") || value_get(conf->pillar_roots, "__env__"))
        report_add(judge->report, place,
                   (struct finding){VERDICT_UNDECIDED, "environment", "__env__",
                                    "a folder with that in its name is not read"});
}

static void release_conf(void *conf) {
    conf_free(conf);
}

static const struct conf *review_config(struct cli *cli, struct review review) {
    const char *folder = cli->general.config_dir;
    const struct value *settings = conf_files_review(
        cli->arena, review.kind, folder, &(struct conf_critic){hear, &review}, &cli->err);
    struct conf *conf =
        settings ? conf_from_settings(review.kind, folder, settings, &cli->err) : NULL;
    arena_defer(cli->arena, release_conf, conf);
    if (conf && review.judge)
        check_sources(review.judge, conf);
    return conf;
}

static int check_installation(struct cli *cli, struct judge *judge) {
    struct check_roots roots[2];
    size_t count = 0;
    for (enum conf_kind kind = CONF_MASTER; kind <= CONF_MINION; kind++) {
        if (!cli_is_configured(cli, kind))
            continue;
        const struct conf *conf = review_config(cli, (struct review){judge, kind});
        if (!conf)
            return -1;
        roots[count++] = (struct check_roots){conf->file_roots, conf->pillar_roots, conf->settings};
    }
    if (!count)
        return error_set(&cli->err,
                         "%s holds neither a master nor a minion file; name another with -c, or "
                         "give the folders of the states",
                         cli->general.config_dir);
    const char *code = arena_printf(cli->arena, "%s:%s",
                                    value_get_text(roots->settings, "puppet_environmentpath", ""),
                                    value_get_text(roots->settings, "puppet_basemodulepath", ""));
    if (check_manifests(judge->report, texts_split(cli->arena, str_of(code), ':'), &cli->err) < 0)
        return -1;
    return check_roots(judge, roots, count, &cli->err);
}

/* Makes the list `folders`, or NULL, one environment. */
static struct value *environment_of(struct cli *cli, const struct value *folders) {
    struct value *roots = value_map(cli->arena), *paths = value_list(cli->arena);
    for (size_t i = 0; folders && i < folders->list.len; i++) {
        const char *folder = folders->list.items[i]->str.data;
        CLEANUP(freep) char *path = realpath(arena_printf(cli->arena, "%s/.", folder), NULL);
        if (!path || !*folder) {
            error_format_errno(&cli->err, "opening the folder '%s'", folder);
            return NULL;
        }
        value_append(paths, value_text(cli->arena, path));
    }
    value_set(roots, "base", paths);
    return roots;
}

static int check_folders(struct cli *cli, struct judge *judge, const struct value *pillar) {
    enum conf_kind kind = cli_is_configured(cli, CONF_MINION) ? CONF_MINION : CONF_MASTER;
    const struct conf *conf = review_config(cli, (struct review){.kind = kind});
    if (!conf)
        cli_warn(cli, "using the default settings: %s", cli->err.text);
    struct value *folders = value_list(cli->arena);
    for (size_t i = 0; i < cli->operands.len; i++)
        value_append(folders, value_text(cli->arena, cli->operands.items[i]));
    struct check_roots roots = {.settings = conf ? conf->settings : NULL};
    if (!(roots.states = environment_of(cli, folders)) ||
        !(roots.pillar = environment_of(cli, pillar)))
        return -1;
    if (check_roots(judge, &roots, 1, &cli->err) < 0 ||
        check_manifests(judge->report, value_get(roots.states, "base"), &cli->err) < 0)
        return -1;
    return judge->report->files_read ? 0 : error_set(&cli->err, "found no file to check");
}

static bool is_playbook(const char *operand) {
    return str_ends_with(str_of(operand), STR(".yml")) ||
           str_ends_with(str_of(operand), STR(".yaml"));
}

static int check_operands(struct cli *cli, struct judge *judge, const struct value *pillar) {
    size_t folders = 0, count = cli->operands.len;
    for (size_t i = 0; i < count; i++) {
        char *operand = cli->operands.items[i];
        if (!is_playbook(operand))
            cli->operands.items[folders++] = operand;
        else if (check_playbook(judge->report, operand, &cli->err) < 0)
            return cli_fail_with(cli, EXIT_FAILED);
    }
    cli->operands.len = folders;
    return folders || pillar ? check_folders(cli, judge, pillar) : 0;
}

static int run_check(struct cli *cli) {
    const struct check_options *options = cli->options;
    if (output_check(&cli->out.options, &cli->err) < 0)
        return cli_fail_with(cli, EXIT_USAGE);
    log_to_console(LOG_LEVEL_WARNING);
    struct report *report = report_new(cli->arena);
    struct judge *judge = judge_new(report);
    int checked = cli->operands.len || options->pillar ? check_operands(cli, judge, options->pillar)
                                                       : check_installation(cli, judge);
    if (checked < 0 || output_open(&cli->out, NULL, &cli->err) < 0)
        return -1;
    if (cli->out.chosen)
        output_print(&cli->out, NULL, report_data(report), false);
    else
        report_print(report, &cli->out);
    return report_has(report, VERDICT_MISSING) ? EXIT_FAILED : 0;
}

const struct command command_check = {
    .name = "check",
    .operands = "[FOLDER | PLAYBOOK.yml]...",
    .summary = "List what Mangrove lacks to run Salt states, playbooks or Puppet manifests.",
    .options = check_specs,
    .options_size = sizeof(struct check_options),
    .prints_results = true,
    .run = run_check,
};
