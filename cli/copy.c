/* salt-cp: copies files from here to agents. A job's arguments are limited, so a file goes as a
 * series of cp.recv_piece jobs, of which the last puts it in place. */
#include "agent/fs/tree.h"
#include "base/base64.h"
#include "base/digest.h"
#include "cli/commands.h"
#include "cli/target_options.h"

#include <errno.h>
#include <stdio.h>

enum {
    PIECE_BYTES = 512 << 10
};

struct copy_options {
    struct target_options target;
    bool chunked, no_compression;
};

static const struct option_spec copy_specs[] = {
    OPTION('C', "chunked", OPTION_FLAG, struct copy_options, chunked, NULL,
           "Make missing folders on the agents."),
    OPTION('n', "no-compression", OPTION_FLAG, struct copy_options, no_compression, NULL,
           "Has no effect."),
    TARGET_OPTIONS(struct copy_options),
    {0},
};

struct copying {
    struct cli *cli;
    struct value *results; /* By agent, then by path: true, or what went wrong. */
    const char *dest;      /* Of the folder that is being walked. */
    bool failed, unmatched;
};

/* One file or folder on its way. */
struct transfer {
    struct copying *copying;
    const char *dest;
    struct value *keywords; /* Those that every piece has. */
    bool has_dropouts;
    struct value *remaining; /* A list of those that took the latest piece. */
    bool is_last;
    struct job *job;
};

static void note(struct copying *copying, struct str agent, const char *path,
                 struct value *result) {
    struct arena *arena = copying->cli->arena;
    if (!value_find_str(copying->results, agent))
        value_put(copying->results, value_str(arena, agent), value_map(arena));
    value_set(value_find_str(copying->results, agent), path, result);
}

static void take_outcome(void *visitor, const struct outcome *outcome) {
    struct transfer *transfer = visitor;
    struct arena *arena = transfer->copying->cli->arena;
    if (outcome->retcode != 0 || !value_is(outcome->value, VALUE_STR)) {
        transfer->copying->failed = transfer->has_dropouts = true;
        note(transfer->copying, outcome->name, transfer->dest,
             outcome->value ? value_copy(arena, outcome->value)
                            : outcome_describe(arena, outcome, transfer->job->jid, false));
    } else if (transfer->is_last) {
        note(transfer->copying, outcome->name, outcome->value->str.data, value_bool(arena, true));
    } else {
        value_append(transfer->remaining,
                     value_str(transfer->remaining->list.arena, outcome->name));
    }
}

/* Once an agent has failed, the later pieces go only to the others. `piece` is in `scratch`. */
static int send_piece(struct transfer *transfer, struct arena *scratch, struct value *piece) {
    struct cli *cli = transfer->copying->cli;
    const struct copy_options *options = cli->options;
    struct value *request =
        target_request(cli, &options->target, cli->operands.items[0], "cp.recv_piece");
    if (transfer->has_dropouts) {
        value_set_text(request, "tgt_type", "list");
        value_set(request, "tgt", transfer->remaining);
    }
    value_set(request, "kwarg", piece);
    transfer->remaining = value_list(scratch);
    CLEANUP(job_free)
    struct job job = {.session = &cli->session,
                      .reader = {.visit = take_outcome, .visitor = transfer}};
    transfer->job = &job;
    int result = job_run(&job, request);
    transfer->job = NULL;
    transfer->copying->unmatched |= result == 0 && !job.jid;
    transfer->copying->failed |= target_lacks_listed_name(&job, request);
    return result;
}

static int send_pieces(struct transfer *transfer, FILE *file, const char *path,
                       struct digest *digest) {
    struct cli *cli = transfer->copying->cli;
    CLEANUP(freep) char *bytes = xmalloc(PIECE_BYTES);
    CLEANUP(buf_free) struct buf text = {0};
    CLEANUP(arena_freep) struct arena *previous = NULL; /* Holds `remaining`. */
    for (int64_t offset = 0;; offset += PIECE_BYTES) {
        size_t len = fread(bytes, 1, PIECE_BYTES, file);
        if (ferror(file))
            return error_errno(&cli->err, "reading %s", path);
        struct arena *scratch = arena_new();
        struct value *piece = value_copy(scratch, transfer->keywords);
        text.len = 0;
        base64_add(&text, str_bytes(bytes, len));
        digest_add(digest, str_bytes(bytes, len));
        value_set_str(piece, "data", buf_str(&text));
        value_set_int(piece, "offset", offset);
        if ((transfer->is_last = len < PIECE_BYTES)) {
            char hex[DIGEST_HEX_SIZE];
            digest_finish(digest, hex);
            value_set_text(piece, "sha256", hex);
        }
        int result = send_piece(transfer, scratch, piece);
        arena_free(previous);
        previous = scratch;
        if (result < 0 || !transfer->remaining->list.len)
            return result;
    }
}

static int send_path(struct copying *copying, const char *path, const struct stat *status,
                     const char *dest, bool makedirs) {
    struct cli *cli = copying->cli;
    struct transfer transfer = {copying, dest, .keywords = value_map(cli->arena), .is_last = true};
    value_set_text(transfer.keywords, "dest", dest);
    value_set_text(transfer.keywords, "name", tree_basename(path));
    value_set(transfer.keywords, "transfer",
              value_printf(cli->arena, "%08x%08x", randombytes_random(), randombytes_random()));
    value_set(transfer.keywords, "mode",
              attrs_mode_text(cli->arena, status->st_mode & ACCESSPERMS));
    value_set_bool(transfer.keywords, "makedirs", makedirs);
    if (S_ISDIR(status->st_mode))
        return send_piece(&transfer, cli->arena, transfer.keywords);
    struct digest digest;
    if (digest_start(&digest, DIGEST_SHA256, &cli->err) < 0)
        return -1;
    FILE *file = fopen(path, "re");
    if (!file)
        return error_errno(&cli->err, "reading %s", path);
    int result = send_pieces(&transfer, file, path, &digest);
    fclose(file);
    return result;
}

/* A folder needs a job of its own only if it is empty. */
static int send_member(void *data, const struct tree_entry *entry, struct error *err) {
    struct copying *copying = data;
    struct arena *arena = copying->cli->arena;
    struct stat status = entry->status;
    if (copying->unmatched)
        return TREE_SKIP;
    if (S_ISDIR(status.st_mode) && value_truthy(tree_names(arena, entry->path, err)))
        return TREE_ENTER;
    if (!S_ISDIR(status.st_mode) && (stat(entry->path, &status) < 0 || !S_ISREG(status.st_mode))) {
        cli_warn(copying->cli, "%s is left out, as it is neither a file nor a link to one.",
                 entry->path);
        return TREE_SKIP;
    }
    return send_path(copying, entry->path, &status,
                     tree_join(arena, copying->dest, entry->relative), true);
}

static int send_operand(struct copying *copying, const char *path, const char *dest) {
    struct cli *cli = copying->cli;
    const struct copy_options *options = cli->options;
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(&cli->err, "reading %s", path);
    if (!S_ISDIR(status.st_mode))
        return send_path(copying, path, &status, dest, options->chunked);
    const char *name = tree_basename(tree_normalize(cli->arena, path));
    copying->dest = tree_normalize(
        cli->arena, tree_join(cli->arena, dest, strcmp(name, "..") == 0 ? "" : name));
    if (!value_truthy(tree_names(cli->arena, path, &cli->err)) &&
        send_path(copying, path, &status, copying->dest, true) < 0)
        return -1;
    return tree_walk(path, send_member, copying, &cli->err);
}

static int run_copy(struct cli *cli) {
    if (cli->operands.len < 3)
        return cli_misuse(cli, "name a target, a source and a destination");
    struct words sources = {cli->operands.items + 1, cli->operands.len - 2};
    const char *dest = sources.items[sources.len];
    if (*dest != '/')
        return cli_misuse(cli, "the destination '%s' is not an absolute path", dest);
    if (sources.len > 1)
        dest = tree_join(cli->arena, dest, "");
    struct stat status;
    for (size_t i = 0; i < sources.len; i++)
        if (stat(sources.items[i], &status) < 0)
            return error_errno(&cli->err, "reading %s", sources.items[i]);
    if (cli_start(cli, CONF_MASTER) < 0 || master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
        return -1;
    struct copying copying = {cli, .results = value_map(cli->arena)};
    int result = 0;
    for (size_t i = 0; result == 0 && !copying.unmatched && i < sources.len; i++)
        result = send_operand(&copying, sources.items[i], dest);
    if (copying.unmatched && !copying.results->map.len)
        return target_report_no_match(cli, copying.results);
    value_sort_keys(copying.results);
    output_print(&cli->out, NULL, copying.results, copying.failed);
    return result < 0 ? -1 : (copying.failed || copying.unmatched ? EXIT_FAILED : 0);
}

const struct command command_copy = {
    .name = "cp",
    .salt_name = "salt-cp",
    .operands = "TARGET SOURCE... DESTINATION",
    .summary = "Copy files and folders to the agents that match a target.",
    .options = copy_specs,
    .options_size = sizeof(struct copy_options),
    .prints_results = true,
    .run = run_copy,
};
