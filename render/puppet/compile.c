/* The order of a compilation: the main manifests, the node's block, and then whatever waited. */
#include "render/puppet/compiler.h"

#include "base/merge.h"

#include <dirent.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    MAX_MESSAGES = 1000,
    MAX_ROUNDS = 1000,
    MAX_FOLDER_DEPTH = 32,
};

void pp_abort_with_error(struct pp_compiler *c) {
    if (c->at)
        error_prefix(c->err, "%s:%u", c->at->file, c->at->line);
    longjmp(c->escape, 1);
}

void pp_abort(struct pp_compiler *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error_format(c->err, 0, "%s", arena_vprintf(c->arena, format, args));
    va_end(args);
    pp_abort_with_error(c);
}

void pp_log(struct pp_compiler *c, const char *level, const char *text) {
    struct value *message = value_map(c->arena);
    bool is_last = c->messages->list.len == MAX_MESSAGES;
    value_set_text(message, "level", is_last ? "warning" : level);
    value_set_text(message, "text", is_last ? "there are more messages, which are left out" : text);
    if (c->messages->list.len <= MAX_MESSAGES)
        value_append(c->messages, message);
}

static struct value *trusted_facts(struct pp_compiler *c) {
    struct value *trusted = value_map(c->arena);
    struct str domain = str_of(c->request->certname), host = STR("");
    str_next_field(&domain, '.', &host);
    value_set_text(trusted, "certname", c->request->certname);
    value_set_str(trusted, "hostname", host);
    value_set(trusted, "domain", domain.len ? value_str(c->arena, domain) : c->undef);
    value_set(trusted, "extensions", value_map(c->arena));
    return trusted;
}

/* Facts go first, so that none can pose as what the master vouches for. */
static void make_top(struct pp_compiler *c) {
    static const struct pp_node nowhere = {.file = "the manifest"};
    c->at = &nowhere;
    struct pp_resource *main = pp_declare_main(c);
    c->scope = c->top = main->scope = main->declarer = pp_scope_of(c, main, NULL, "");
    c->at = NULL;
    merge_shallow(c->top->variables, c->request->facts);
    value_set(c->top->variables, "facts", c->request->facts);
    value_set(c->top->variables, "trusted", trusted_facts(c));
    value_set_text(c->top->variables, "environment", c->request->environment);
    value_set_text(c->top->variables, "clientcert", c->request->certname);
    value_set(c->top->variables, "server_facts", value_map(c->arena));
    value_set_text(value_get(c->top->variables, "server_facts"), "environment",
                   c->request->environment);
    value_set_text(c->top->variables, "module_name", "");
    value_set_text(c->top->variables, "name", "main");
    value_set_text(c->top->variables, "title", "main");
}

static struct value *names_in(struct pp_compiler *c, const char *folder) {
    struct dirent **entries = NULL;
    struct value *names = value_list(c->arena);
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        error_format_errno(c->err, "reading %s", folder);
        pp_abort_with_error(c);
    }
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            value_append(names, value_printf(c->arena, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

static void load_manifests(struct pp_compiler *c, const char *path, int depth,
                           struct value *blocks) {
    struct stat info;
    struct str text;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode) && depth < MAX_FOLDER_DEPTH) {
        const struct value *names = names_in(c, path);
        for (size_t i = 0; i < names->list.len; i++)
            load_manifests(c, names->list.items[i]->str.data, depth + 1, blocks);
    } else if (depth == 0 || str_ends_with(str_of(path), STR(".pp"))) {
        if (!pp_read_file(c, path, &text))
            pp_abort_with_error(c);
        value_append(blocks, value_object(c->arena, NULL, pp_load(c, text, path, "")));
    }
}

/* A name beats a regular expression, which beats `default`. Of equals, the first wins. */
static int rank_of(struct pp_compiler *c, const struct pp_node *name, struct value **captures) {
    const char *certname = c->request->certname;
    c->at = name;
    if (name->kind == PP_DEFAULT || str_is(name->text, "default"))
        return 1;
    if (name->kind == PP_STRING)
        return strcasecmp(name->text.data, certname) == 0 ? 3 : 0;
    *captures = pp_regex_match(c, pp_regex_new(c, name->text)->object.data, str_of(certname));
    return *captures ? 2 : 0;
}

static void evaluate_node(struct pp_compiler *c) {
    struct pp_scope *scope = pp_scope_of(c, c->top->resource, c->top, "");
    const struct pp_node *chosen = NULL;
    int best = 0;
    for (size_t i = 0; i < c->node_blocks->list.len; i++) {
        const struct pp_node *block = c->node_blocks->list.items[i]->object.data;
        for (size_t j = 0; j < block->parts[0]->len; j++) {
            struct value *captures = NULL;
            int rank = rank_of(c, block->parts[0]->parts[j], &captures);
            if (rank == best && rank % 2 && chosen != block)
                pp_abort(c, "this node already has a block, at %s:%u", chosen->file, chosen->line);
            chosen = rank > best ? block : chosen;
            scope->captures = rank > best ? captures : scope->captures;
            best = rank > best ? rank : best;
        }
    }
    c->at = NULL;
    if (!chosen && c->node_blocks->list.len)
        pp_abort(c, "no node block matches %s, and there is no `node default`",
                 c->request->certname);
    scope->node = scope;
    if (chosen)
        pp_eval_body(c, scope, chosen->parts[1]);
}

static struct value *compile(struct pp_compiler *c) {
    const struct puppet_request *request = c->request;
    struct value *blocks = value_list(c->arena);
    make_top(c);
    if (request->code)
        value_append(blocks,
                     value_object(c->arena, NULL, pp_load(c, str_of(request->code), "-e", "")));
    else
        load_manifests(c, request->manifest, 0, blocks);
    for (size_t i = 0; i < blocks->list.len; i++)
        pp_eval_body(c, c->top, blocks->list.items[i]->object.data);
    evaluate_node(c);
    for (int round = 0;; round++) {
        bool collected = pp_collect(c);
        if (!pp_expand_defined(c) && !collected)
            break;
        if (round == MAX_ROUNDS)
            pp_abort(c, "defined types declare each other more than %d deep", MAX_ROUNDS);
    }
    pp_check_collected(c);
    return pp_catalog(c);
}

static void free_text(void *text) {
    buf_free(text);
}

struct value *puppet_compile(struct arena *arena, const struct puppet_request *request,
                             struct error *err) {
    struct pp_compiler *c = arena_alloc(arena, sizeof *c);
    *c = (struct pp_compiler){
        .arena = arena,
        .request = request,
        .undef = value_null(arena),
        .messages = value_list(arena),
        .definitions = value_map(arena),
        .loaded = value_map(arena),
        .node_blocks = value_list(arena),
        .regexes = value_map(arena),
        .types = value_map(arena),
        .by_reference = value_map(arena),
        .collectors = value_list(arena),
        .pending = value_list(arena),
        .arrows = value_list(arena),
        .err = err,
    };
    arena_defer(arena, free_text, &c->text);
    if (setjmp(c->escape))
        return NULL;
    return compile(c);
}
