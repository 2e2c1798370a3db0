#include "cli/playbook_setup.h"

#include "base/merge.h"
#include "base/utf8.h"
#include "conf/yaml.h"
#include "ops/playbook/review.h"
#include "render/playbook/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void warn(void *data, const char *text) {
    struct cli *cli = data;
    CLEANUP(buf_free) struct buf line = {0};
    buf_add_text(&line, "[WARNING]: ");
    utf8_add_harmless(&line, str_of(text), "");
    output_flush(&cli->out);
    fprintf(stderr, "%s\n", buf_text(&line));
}

static const char *read_answer(struct cli *cli, const char *prompt, bool echoes) {
    CLEANUP(buf_free) struct buf shown = {0};
    utf8_add_harmless(&shown, str_of(prompt), "\n");
    buf_add_text(&shown, ": ");
    output_flush(&cli->out);
    if (!echoes)
        return arena_printf(cli->arena, "%s", getpass(buf_text(&shown)) ?: "");
    fputs(buf_text(&shown), stderr);
    CLEANUP(freep) char *line = NULL;
    size_t size = 0;
    return getline(&line, &size, stdin) < 0
               ? ""
               : arena_str(cli->arena, str_bytes(line, strcspn(line, "\r\n"))).data;
}

static const char *ask(void *data, const char *prompt, bool echoes) {
    return isatty(STDIN_FILENO) ? read_answer(((struct playbook_output *)data)->cli, prompt, echoes)
                                : NULL;
}

static struct session *find_master(void *data) {
    struct cli *cli = ((struct playbook_output *)data)->cli;
    struct error *err = arena_alloc(cli->arena, sizeof *err);
    if (!(cli->conf = conf_load_readable(CONF_MASTER, cli->general.config_dir, err))) {
        warn(cli, arena_printf(cli->arena, "no host is reached through its agent: %s", err->text));
        return NULL;
    }
    if (!cli_is_configured(cli, CONF_MASTER) &&
        !path_exists(path_under(cli->arena, cli->conf->sock_dir, "mangrove.sock")))
        return NULL;
    cli->session = session_of(cli->arena, cli->conf, err);
    cli->session.sudo_user = getenv("SUDO_USER");
    return &cli->session;
}

static void apply_options(struct cli *cli, struct playbook_settings *s) {
    const struct playbook_options *o = cli->options;
    s->remote_user = o->user ?: s->remote_user;
    s->transport = o->connection ?: s->transport;
    s->private_key_file =
        o->private_key ? path_under(cli->arena, NULL, o->private_key) : s->private_key_file;
    s->become_user = o->become_user ?: s->become_user;
    s->become_method = o->become_method ?: s->become_method;
    s->ssh_common_args = o->ssh_common_args ?: s->ssh_common_args;
    s->ssh_extra_args = o->ssh_extra_args ?: s->ssh_extra_args;
    s->forks = o->forks.given ? o->forks.value : s->forks;
    s->timeout = o->timeout.given ? o->timeout.value : s->timeout;
    s->diff |= o->diff;
    s->become |= o->become;
    s->force_handlers |= o->force_handlers;
    if (o->ask_pass || s->ask_pass)
        s->password = read_answer(cli, "SSH password", false);
    if (o->ask_become_pass || s->become_ask_pass)
        s->become_password = read_answer(cli, "BECOME password", false);
}

static int add_password(struct cli *cli, struct project *project, const char *source) {
    const struct value *text =
        strcmp(source, "prompt") == 0
            ? value_text(cli->arena, read_answer(cli, "Vault password", false))
            : project_read_or_run(project, source, NULL, &cli->err);
    if (!text)
        return error_wrap(&cli->err, "reading a vault's password");
    value_append(project->passwords, value_str(cli->arena, str_trim(text->str)));
    return 0;
}

static int read_passwords(struct cli *cli, struct project *project) {
    const struct playbook_options *o = cli->options;
    const struct playbook_settings *s = &project->settings;
    for (size_t i = 0; i < items_of(o->vault_ids).len; i++) {
        const char *id = o->vault_ids->list.items[i]->str.data, *at = strchr(id, '@');
        if (add_password(cli, project, at ? at + 1 : id) < 0)
            return -1;
    }
    for (size_t i = 0; i < items_of(o->password_files).len; i++)
        if (add_password(cli, project, o->password_files->list.items[i]->str.data) < 0)
            return -1;
    if (s->vault_password_file && add_password(cli, project, s->vault_password_file) < 0)
        return -1;
    return o->ask_vault_pass || s->ask_vault_pass ? add_password(cli, project, "prompt") : 0;
}

static int read_extra_vars(struct cli *cli, struct project *project, struct str text) {
    const struct value *vars =
        text.data[0] == '@'
            ? project_load_vars(project, path_under(cli->arena, NULL, text.data + 1), &cli->err)
        : text.data[0] == '{' || text.data[0] == '['
            ? yaml_load_ansible(cli->arena, text, "--extra-vars", &cli->err)
            : words_to_arguments(cli->arena, text, false, &cli->err);
    if (!vars)
        return -1;
    if (vars->type != VALUE_MAP || (str_find(text, STR("=")) < 0 && value_get(vars, WORDS_RAW)))
        return error_set_code(&cli->err, -PLAYBOOK_EXIT_BAD_OPTIONS,
                              "--extra-vars takes key=value pairs, a mapping or @FILE, not '%s'",
                              text.data);
    merge_shallow(project->extra_vars, vars);
    return 0;
}

static int read_inventory(struct cli *cli, struct project *project) {
    const struct value *given = ((const struct playbook_options *)cli->options)->inventories;
    for (size_t i = 0; i < items_of(given).len; i++)
        if (inventory_load(project->inventory, given->list.items[i]->str.data, &cli->err) < 0)
            return error_wrap(&cli->err, "reading the inventory");
    for (struct str rest = str_of(given ? "" : project->settings.inventory ?: ""), field; str_next_field(&rest, ',', &field);) {
        const char *path = arena_str(cli->arena, field).data;
        if (!path_exists(path))
            project_warn(project, "there is no inventory at %s, which leaves only localhost", path);
        else if (inventory_load(project->inventory, path, &cli->err) < 0)
            return error_wrap(&cli->err, "reading the inventory");
    }
    return 0;
}

/* A part that starts with "@" names a file of hosts. */
static struct value *read_limit(struct cli *cli, struct project *project, const char *limit) {
    CLEANUP(buf_free) struct buf pattern = {0};
    for (struct str rest = str_of(limit), part, line; str_next_field(&rest, ',', &part);) {
        if (str_starts_with(part, STR("@"))) {
            const struct value *file = project_read(
                project, cli->arena, arena_str(cli->arena, part).data + 1, false, &cli->err);
            if (!file)
                return NULL;
            part = utf8_without_bom(file->str);
        }
        while (str_next_field(&part, '\n', &line))
            buf_printf(&pattern, "%.*s,", STR_ARG(line));
    }
    struct host_list hosts = {0};
    struct value *unmatched = value_list(cli->arena), *kept = value_map(cli->arena);
    if (inventory_select(project->inventory, cli->arena, buf_str(&pattern), &hosts, unmatched,
                         &cli->err) < 0)
        return NULL;
    for (size_t i = 0; i < unmatched->list.len; i++)
        project_warn(project, "no host or group matches '%s'", unmatched->list.items[i]->str.data);
    for (size_t i = 0; i < hosts.len; i++)
        value_set_bool(kept, hosts.items[i]->name, true);
    value_set_text(project->run_vars, "ansible_limit", limit);
    if (!hosts.len)
        error_format(&cli->err, 0, "--limit %s leaves no host", limit);
    return hosts.len ? kept : NULL;
}

static int read_settings(struct cli *cli, struct project *project) {
    const struct playbook_options *o = cli->options;
    struct playbook_settings *settings = &project->settings;
    if (o->forks.given && o->forks.value < 1)
        return cli_misuse(cli, "--forks must be at least 1");
    if (playbook_settings_load(cli->arena, settings, &cli->err) < 0)
        return -1;
    cli->out.options.no_color = settings->nocolor;
    cli->out.options.force_color = settings->force_color && !settings->nocolor;
    if (output_open(&cli->out, NULL, &cli->err) < 0)
        return -1;
    apply_options(cli, settings);
    return 0;
}

struct playbook_run *playbook_setup(struct playbook_output *output, struct project **made) {
    struct cli *cli = output->cli;
    const struct playbook_options *o = cli->options;
    struct project *project = *made = project_new(cli->arena);
    project->form_of = review_form_of;
    project->warn = warn;
    project->context = cli;
    output->settings = &project->settings;
    output->verbosity = o->verbosity;
    output->one_line = o->one_line;
    log_to_console(LOG_LEVEL_WARNING);
    if (read_settings(cli, project) < 0 || read_passwords(cli, project) < 0)
        return NULL;
    for (size_t i = 0; i < items_of(o->extra_vars).len; i++)
        if (read_extra_vars(cli, project, o->extra_vars->list.items[i]->str) < 0)
            return NULL;
    struct run_options options = {o->tags, o->skip_tags, NULL, o->start_at, o->check, o->verbosity};
    if (read_inventory(cli, project) < 0 ||
        (o->limit && !(options.limit = read_limit(cli, project, o->limit))))
        return NULL;
    const struct run_watcher watcher = {output, playbook_output_hear, playbook_output_report, ask,
                                        find_master};
    return playbook_run_new(project, &options, &watcher);
}
