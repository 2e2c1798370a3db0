/* mangrove token: makes, lists and revokes join tokens. It needs no running master. */
#include "agent/pki.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "router/premises.h"
#include "router/token_store.h"

#include <time.h>

enum {
    DEFAULT_LIFETIME_MS = 3600 * 1000,
    MAX_COUNT = 10000,
    MAX_GLOB_BYTES = 1024,
};

struct token_options {
    struct option_number lifetime_ms, count;
    const char *names;
    bool for_relay;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct token_options, __VA_ARGS__)
static const struct option_spec token_specs[] = {
    ROW(0, "ttl", OPTION_SECONDS, lifetime_ms, "DURATION",
        "How long a new token is good for. The default is an hour."),
    ROW(0, "relay", OPTION_FLAG, for_relay, NULL, "It admits a relay, and no agent."),
    ROW(0, "name", OPTION_TEXT, names, "GLOB", "It admits only a name that matches."),
    ROW(0, "count", OPTION_INT, count, "N", "Make N tokens, one on each line."),
    {0},
};

static int create(struct cli *cli) {
    const struct token_options *options = cli->options;
    int64_t count = options->count.given ? options->count.value : 1;
    int64_t lifetime_ms =
        options->lifetime_ms.given ? options->lifetime_ms.value : DEFAULT_LIFETIME_MS;
    struct token_terms terms = {(clock_wall_us() / 1000 + lifetime_ms + 999) / 1000,
                                options->names ?: "*", options->for_relay};
    if (count < 1 || count > MAX_COUNT || lifetime_ms == 0 || strlen(terms.names) > MAX_GLOB_BYTES)
        return cli_misuse(cli, "--count takes 1 to %d, --ttl more than 0, and --name %d bytes",
                          MAX_COUNT, MAX_GLOB_BYTES);
    CLEANUP(identity_freep)
    struct identity *identity = pki_ensure_new(cli->conf->pki_dir, &cli->err);
    if (!identity || !token_store_list(cli->arena, cli->conf->pki_dir, &cli->err))
        return -1;
    while (count-- > 0) {
        struct token token = token_new(&identity->public_key);
        if (token_store_add(cli->conf->pki_dir, &token, terms, &cli->err) < 0)
            return -1;
        token_format(&cli->out.text, &token);
        buf_add_char(&cli->out.text, '\n');
    }
    return 0;
}

static int list(struct cli *cli) {
    struct value *tokens = token_store_list(cli->arena, cli->conf->pki_dir, &cli->err);
    if (!tokens)
        return -1;
    if (cli->out.options.format) {
        output_print(&cli->out, NULL, tokens, false);
        return 0;
    }
    output_say(&cli->out, "%-18s%-7s%-25s%s\n", "ID", "ROLE", "EXPIRES", "NAMES");
    for (size_t i = 0; i < tokens->list.len; i++) {
        const struct value *token = tokens->list.items[i];
        char expires[32];
        struct tm moment = {0};
        gmtime_r(&(time_t){value_get_int(token, "expires", 0)}, &moment);
        strftime(expires, sizeof expires, "%F %T UTC", &moment);
        output_say(&cli->out, "%-18s%-7s%-25s%s\n", value_get_text(token, "id", ""),
                   value_get_text(token, "role", ""), expires, value_get_text(token, "names", ""));
    }
    return 0;
}

static int withdraw(struct cli *cli) {
    const char *given = cli->operands.items[1];
    struct token token;
    bool is_whole = token_parse(&token, str_of(given), &cli->err) == 0;
    struct token_id id = is_whole ? token_id(&token) : (struct token_id){""};
    return token_store_remove(cli->conf->pki_dir, is_whole ? id.text : given, &cli->err);
}

static int run_token(struct cli *cli) {
    static const struct {
        const char *name;
        size_t operands;
        int (*run)(struct cli *cli);
    } actions[] = {{"create", 1, create}, {"list", 1, list}, {"revoke", 2, withdraw}};
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (cli->operands.len != actions[i].operands ||
            strcmp(cli->operands.items[0], actions[i].name) != 0)
            continue;
        if (cli_start(cli, CONF_MASTER) < 0 || premises_act_as_owner(cli->conf, &cli->err) < 0)
            return -1;
        return actions[i].run(cli);
    }
    return cli_misuse(cli, "say create, list, or revoke and a token or its id");
}

const struct command command_token = {
    .name = "token",
    .operands = "create | list | revoke ID",
    .summary = "Let a new agent or relay join with no manual key step.",
    .options = token_specs,
    .options_size = sizeof(struct token_options),
    .prints_results = true,
    .run = run_token,
};
