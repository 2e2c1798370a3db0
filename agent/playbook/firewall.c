/* firewalld and ufw, one rule at a time. */
#include "agent/playbook/files.h"

#include <strings.h>

static const char *const firewalld_kinds[] = {"service", "port",      "rich-rule",
                                              "source",  "interface", "icmp-block"};

struct firewalld_args {
    const char *entries[COUNT_OF(firewalld_kinds)], *zone, *state;
    struct value *masquerade;
    bool permanent, immediate;
};

#define ROW(...) ARG(struct firewalld_args, __VA_ARGS__)
#define ENTRY(name, index, doc) ARG_AS(name, struct firewalld_args, entries[index], ARG_TEXT, doc)
static const struct arg_spec firewalld_spec[] = {
    ENTRY("service", 0, "A service."),
    ENTRY("port", 1, "As in `22/tcp`."),
    ENTRY("rich_rule", 2, "A rich rule."),
    ENTRY("source", 3, "A source address."),
    ENTRY("interface", 4, "An interface."),
    ENTRY("icmp_block", 5, "A type of ICMP."),
    ROW(masquerade, ARG_ANY, "Masquerading."),
    ROW(zone, ARG_TEXT, "The zone, if not the default one."),
    ROW(state, ARG_TEXT, "`enabled` or `disabled`.", .required = true),
    ROW(permanent, ARG_BOOL, "Change the permanent settings, not those in force."),
    ROW(immediate, ARG_BOOL, "Change both."),
    {0},
};
#undef ROW

static struct program *firewall_cmd(struct function_context *ctx, const struct firewalld_args *args,
                                    bool permanent, const char *verb, const char *entry) {
    struct program *tool =
        program_new(ctx, "firewall-cmd", arena_printf(ctx->arena, "--%s-%s", verb, entry), NULL);
    program_add_if(tool, permanent, "--permanent");
    program_add_option(tool, "--zone", args->zone);
    return tool;
}

static struct value *run_firewalld(const struct task_context *task, const void *raw,
                                   struct error *err) {
    const struct firewalld_args *args = raw;
    const char *entry = task_given(args->masquerade) ? "masquerade" : NULL;
    int count = entry != NULL, wanted = task_choice("state", args->state, "disabled enabled", err);
    for (size_t i = 0; i < COUNT_OF(firewalld_kinds); i++)
        if (args->entries[i] && ++count)
            entry = arena_printf(task->ctx->arena, "%s=%s", firewalld_kinds[i], args->entries[i]);
    if (wanted < 0 || count != 1)
        return wanted < 0 ? NULL : task_refuse(err, "firewalld takes exactly one thing to change");
    wanted = wanted && (!task_given(args->masquerade) || args_as_bool(args->masquerade));
    struct work *work = work_new(task->ctx);
    for (int permanent = args->permanent && !args->immediate; permanent <= args->permanent;
         permanent++) {
        struct program *query = firewall_cmd(task->ctx, args, permanent, "query", entry);
        int lacks = program_try(query, err);
        if (lacks < 0 || (lacks > 1 && program_failure(query, err)))
            return NULL;
        if (lacks == wanted)
            work_run(work,
                     firewall_cmd(task->ctx, args, permanent, wanted ? "add" : "remove", entry));
    }
    return task_work(task, work, task_result(task), err);
}

struct ufw_args {
    const char *state, *policy, *logging, *rule, *direction, *interface, *insert, *from_ip,
        *from_port;
    const char *to_ip, *to_port, *proto, *name, *comment;
    bool delete, route, log;
};

#define ROW(...) ARG(struct ufw_args, __VA_ARGS__)
static const struct arg_spec ufw_spec[] = {
    ROW(state, ARG_TEXT, "`enabled`, `disabled`, `reloaded` or `reset`."),
    ROW(policy, ARG_TEXT, "The default: `allow`, `deny` or `reject`.", .alias = "default"),
    ROW(logging, ARG_TEXT, "The level of logging."),
    ROW(rule, ARG_TEXT, "`allow`, `deny`, `limit` or `reject`."),
    ROW(direction, ARG_TEXT, "Of the rule or the policy."),
    ROW(interface, ARG_TEXT, "The rule's interface.", .alias = "if"),
    ROW(from_ip, ARG_TEXT, "Its source.", .fallback = "any", .alias = "from src"),
    ROW(from_port, ARG_TEXT, "The port there."),
    ROW(to_ip, ARG_TEXT, "Its destination.", .fallback = "any", .alias = "dest to"),
    ROW(to_port, ARG_TEXT, "The port there.", .alias = "port"),
    ROW(proto, ARG_TEXT, "Its protocol.", .alias = "protocol"),
    ROW(name, ARG_TEXT, "An application's profile.", .alias = "app"),
    ROW(comment, ARG_TEXT, "Its comment."),
    ROW(insert, ARG_TEXT, "Its position."),
    ROW(delete, ARG_BOOL, "Remove it."),
    ROW(route, ARG_BOOL, "It is for forwarded packets."),
    ROW(log, ARG_BOOL, "Log what it matches."),
    {0},
};

static struct program *ufw_rule(const struct task_context *task, const struct ufw_args *args) {
    struct program *ufw = program_new(task->ctx, "ufw", task->check ? "--dry-run" : NULL, NULL);
    program_add_if(ufw, args->route, "route");
    program_add_if(ufw, args->delete, "delete");
    program_add_option(ufw, "insert", args->delete ? NULL : args->insert);
    program_add(ufw, args->rule, args->direction, NULL);
    program_add_option(ufw, "on", args->interface);
    program_add_if(ufw, args->log, "log");
    const char *const options[][2] = {{"from", args->from_ip},   {"port", args->from_port},
                                      {"to", args->to_ip},       {"port", args->to_port},
                                      {"proto", args->proto},    {"app", args->name},
                                      {"comment", args->comment}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        program_add_option(ufw, options[i][0], texts_unless_empty(options[i][1]));
    return ufw;
}

/* ufw has a line for IPv4 and one for IPv6, each of which may say that there was nothing to do. */
static bool reports_change(struct str output) {
    for (struct str line; str_next_field(&output, '\n', &line);)
        if (str_starts_with(line, STR("Rule")))
            return true;
    return false;
}

/* Whether a file of ufw's has the setting, with a value that is `wanted` in any case. */
static bool ufw_has(const struct task_context *task, const char *path, const char *key,
                    const char *wanted) {
    struct textfile file;
    struct error unreadable;
    return textfile_load(task->ctx->arena, path, &file, &unreadable) == 0 &&
           strcasecmp(textfile_setting(&file, key) ?: "", wanted) == 0;
}

static void plan_settings(const struct task_context *task, const struct ufw_args *args,
                          struct work *work) {
    const char *direction = args->direction ?: "incoming";
    const char *key = *direction == 'i'   ? "DEFAULT_INPUT_POLICY"
                      : *direction == 'o' ? "DEFAULT_OUTPUT_POLICY"
                                          : "DEFAULT_FORWARD_POLICY";
    const char *target = task_is(args->policy, "allow")  ? "ACCEPT"
                         : task_is(args->policy, "deny") ? "DROP"
                                                         : args->policy;
    if (target && !ufw_has(task, "/etc/default/ufw", key, target))
        work_run(work, program_new(task->ctx, "ufw", "default", args->policy, direction, NULL));
    const char *level = task_is(args->logging, "True") || task_is(args->logging, "on") ? "low"
                        : task_is(args->logging, "False")                              ? "off"
                                                          : args->logging;
    if (level && !ufw_has(task, "/etc/ufw/ufw.conf", "LOGLEVEL", level))
        work_run(work, program_new(task->ctx, "ufw", "logging", level, NULL));
}

static struct value *run_ufw(const struct task_context *task, const void *raw, struct error *err) {
    static const char *const verbs[] = {"disable", "enable", "reload", "reset"};
    const struct ufw_args *args = raw;
    struct value *result = task_result(task);
    int state =
        task_choice("state", args->state ?: "disabled", "disabled enabled reloaded reset", err);
    struct program *rule = args->rule ? ufw_rule(task, args) : NULL;
    const char *status =
        state < 0 ? NULL : program_output(program_new(task->ctx, "ufw", "status", NULL), err);
    if (!status || (rule && program_run(rule, err) < 0))
        return NULL;
    value_set_bool(result, "changed", rule && reports_change(rule->result.out->str));
    struct work *work = work_new(task->ctx);
    plan_settings(task, args, work);
    if (args->state && state != (strstr(status, "Status: active") != NULL))
        work_run(work, program_new(task->ctx, "ufw", "--force", verbs[state], NULL));
    return task_work(task, work, result, err);
}

const struct task_module firewall_tasks[] = {
    {"firewalld", run_firewalld, firewalld_spec, .collection = "ansible.posix"},
    {"ufw", run_ufw, ufw_spec, .collection = "community.general"},
    {0},
};
