#include "cli/target_options.h"

#include "base/hostrange.h"

struct value *target_request(struct cli *cli, const struct target_options *options,
                             const char *text, const char *fun) {
    const char *type = options->type ?: "glob";
    struct value *target = value_list(cli->arena);
    /* A list that is too long goes as text, for the master to refuse. */
    if (strcmp(type, "list") != 0 || hostrange_expand(target, str_of(text), &cli->err) < 0)
        target = value_text(cli->arena, text);
    struct value *request = job_request(&cli->session, type, target, fun);
    if (options->delimiter)
        value_set_text(request, "delimiter", options->delimiter);
    if (options->timeout_ms.value)
        value_set_int(request, "timeout_ms", options->timeout_ms.value);
    return request;
}

struct value *target_query(struct cli *cli, const struct target_options *options, const char *op) {
    if (cli->operands.len > 1 || (options->type && !cli->operands.len)) {
        cli_misuse(cli, "give one target, in quotes if it has wildcards or spaces");
        return NULL;
    }
    if (cli_start(cli, CONF_MASTER) < 0 || master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
        return NULL;
    struct value *request =
        target_request(cli, options, cli->operands.len ? cli->operands.items[0] : "*", "");
    value_set_text(request, "op", op);
    return request;
}

int target_report_no_match(struct cli *cli, struct value *nothing) {
    output_print(&cli->out, NULL, nothing, true);
    cli_warn(cli, "No minions matched the target, so no job was sent.");
    return EXIT_NO_MATCH;
}

bool target_lacks_listed_name(const struct job *job, const struct value *request) {
    struct items names = items_of(value_get(request, "tgt"));
    struct value *distinct = value_map(job->session->arena);
    for (size_t i = 0; i < names.len; i++)
        value_put(distinct, names.at[i], names.at[i]);
    return (int64_t)distinct->map.len > job->matched;
}
