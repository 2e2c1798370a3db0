/* mangrove doctor: examines each role that this machine has a config for. */
#include "ops/doctor.h"
#include "base/utf8.h"
#include "cli/commands.h"

enum {
    TEXT_COLUMN = 20
};

static void add_paragraph(struct output *out, const struct value *text) {
    CLEANUP(buf_free) struct buf harmless = {0};
    utf8_add_harmless(&harmless, text->str, "");
    options_add_wrapped(&out->text, buf_text(&harmless), TEXT_COLUMN);
}

static void print_finding(struct output *out, const struct value *finding) {
    const char *level = value_get_text(finding, "level", "");
    output_color(out, *level == 'o' ? COLOR_GREEN : *level == 'w' ? COLOR_YELLOW : COLOR_RED);
    buf_printf(&out->text, "  %-9s", level);
    output_color(out, COLOR_NONE);
    buf_printf(&out->text, "%-9s", value_get_text(finding, "check", ""));
    add_paragraph(out, value_get(finding, "text"));
    if (value_is(value_get(finding, "advice"), VALUE_STR)) {
        buf_repeat(&out->text, ' ', TEXT_COLUMN);
        add_paragraph(out, value_get(finding, "advice"));
    }
}

static void print_roles(struct output *out, struct value *roles) {
    if (out->chosen) {
        output_print(out, NULL, roles, false);
        return;
    }
    for (size_t i = 0; i < roles->map.len; i++) {
        const struct value *role = roles->map.entries[i].value;
        struct items findings = items_of(value_get(role, "findings"));
        output_add_value(out, roles->map.entries[i].key);
        buf_add_char(&out->text, ' ');
        output_add_value(out, value_get(role, "name"));
        buf_add_char(&out->text, '\n');
        for (size_t j = 0; j < findings.len; j++)
            print_finding(out, findings.at[j]);
    }
}

static void release_conf(void *conf) {
    conf_free(conf);
}

/* Returns whether the role has a fault. */
static bool examine(struct cli *cli, enum conf_kind kind, struct value *roles) {
    struct error err;
    struct conf *conf = conf_load(kind, cli->general.config_dir, &err);
    arena_defer(cli->arena, release_conf, conf);
    struct examination exam = {cli->arena, conf, .findings = value_list(cli->arena)};
    if (conf)
        doctor_examine(&exam);
    else
        doctor_note(&exam, "config", FINDING_FAULT, NULL, "%s", err.text);
    struct value *role = value_map(cli->arena);
    value_set_text(role, "name", conf ? conf->id : "?");
    value_set(role, "findings", exam.findings);
    value_set(roles,
              kind == CONF_MINION          ? "agent"
              : conf && conf->parent_count ? "relay"
                                           : "master",
              role);
    return exam.worst == FINDING_FAULT;
}

static int run_doctor(struct cli *cli) {
    if (output_check(&cli->out.options, &cli->err) < 0)
        return cli_fail_with(cli, EXIT_USAGE);
    log_to_console(LOG_LEVEL_WARNING);
    bool is_master = cli_is_configured(cli, CONF_MASTER),
         is_agent = cli_is_configured(cli, CONF_MINION);
    if (!is_master && !is_agent)
        return error_set(&cli->err, "%s holds neither a master nor a minion file; -c names another",
                         cli->general.config_dir);
    if (output_open(&cli->out, NULL, &cli->err) < 0)
        return -1;
    struct value *roles = value_map(cli->arena);
    bool faulty = is_master && examine(cli, CONF_MASTER, roles);
    faulty |= is_agent && examine(cli, CONF_MINION, roles);
    print_roles(&cli->out, roles);
    return faulty ? EXIT_FAILED : 0;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "Check this node, and say what to do about its faults.",
    .options = (const struct option_spec[]){{0}},
    .prints_results = true,
    .run = run_doctor,
};
