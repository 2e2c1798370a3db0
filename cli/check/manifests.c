/* Everything is parsed first, and what it defines is noted; then each use of a name is judged. Ruby
 * counts only where a manifest uses it, since modules bring much that a site never calls. */
#include "cli/check/manifests.h"

#include "agent/fs/tree.h"
#include "agent/puppet/apply.h"
#include "base/file.h"
#include "render/puppet/erb.h"
#include "render/puppet/ruby_facts.h"
#include "render/puppet/syntax.h"

#include <ctype.h>
#include <stdlib.h>

struct survey {
    struct report *report;
    struct arena *arena;
    const struct puppet_native *natives;
    struct value *trees; /* A list of objects. */
    /* By name: true for what is written in Puppet, and false for Ruby. */
    struct value *types, *functions;
    struct value *ruby_facts;
    struct value *folders; /* To be read, as the keys of a map, with links resolved. */
    struct value *modules; /* The set of the first parts of the names that are defined. */
};

static bool ends_with(const char *path, const char *suffix) {
    return str_ends_with(str_of(path), str_of(suffix));
}

bool check_is_puppets(const char *path) {
    return ends_with(path, ".pp") || ends_with(path, ".epp") || ends_with(path, ".erb");
}

static const char *plain_name(const struct survey *survey, struct str name) {
    char *plain = arena_printf(survey->arena, "%s", name.data + strspn(name.data, ":"));
    for (char *at = plain; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return plain;
}

static const struct puppet_native *native_named(const struct survey *survey, const char *name) {
    const struct puppet_native *native = survey->natives;
    while (native->name && strcmp(native->name, name) != 0)
        native++;
    return native->name ? native : NULL;
}

static void lack(const struct survey *survey, const struct pp_node *node, const char *kind,
                 const char *name, const char *note) {
    report_add(survey->report, (struct place){node->file, node->line, NULL},
               (struct finding){VERDICT_MISSING, kind, name, note});
}

static void judge_name(const struct survey *survey, const struct pp_node *node, const char *kind,
                       const struct value *known, const char *name) {
    const struct value *found = value_get(known, name);
    struct str module = str_bytes(name, strcspn(name, ":"));
    if (!found && name[module.len] && !value_find_str(survey->modules, module))
        report_add(survey->report, (struct place){node->file, node->line, NULL},
                   (struct finding){VERDICT_UNDECIDED, kind, name, "its module was not given"});
    else if (!value_truthy(found))
        lack(survey, node, kind, name, found ? "it is written in Ruby" : NULL);
}

static void judge_attributes(const struct survey *survey, const struct puppet_native *native,
                             const struct pp_node *list) {
    for (size_t i = 0; list && list->kind == PP_ATTRIBUTES && i < list->len; i++) {
        struct str name = list->parts[i]->text;
        if (!str_is(name, "*") && !puppet_takes(native, name) && (native || str_is(name, "stage")))
            lack(
                survey, list->parts[i], "parameter",
                arena_printf(survey->arena, "%s of %s", name.data, native ? native->name : "class"),
                NULL);
    }
}

/* A declaration, defaults or a collector. */
static void judge_resource(const struct survey *survey, const struct pp_node *node) {
    const char *type = plain_name(survey, node->parts[0]->text);
    const struct puppet_native *native = native_named(survey, type);
    bool is_class = strcmp(type, "class") == 0;
    if (node->kind != PP_DEFAULTS && node->form == PP_EXPORTED)
        lack(survey, node, "exported resource", type, NULL);
    if (node->parts[0]->kind != PP_WORD && node->parts[0]->kind != PP_TYPE)
        return;
    if (!native && !is_class && node->kind == PP_RESOURCE)
        judge_name(survey, node, "resource type", survey->types, type);
    for (size_t i = 1; (native || is_class) && i < node->len; i++)
        judge_attributes(survey, native, node->parts[i]);
}

/* The fact that the node reads, or NULL. A bare $name may be a local, so it is not counted. */
static const char *fact_read_by(const struct survey *survey, const struct pp_node *node) {
    if (node->kind == PP_VARIABLE)
        return str_starts_with(node->text, STR("::")) ? node->text.data + 2 : NULL;
    bool reads = node->kind == PP_CALL
                     ? str_is(node->text, "fact")
                     : node->kind == PP_ACCESS && node->parts[0]->kind == PP_VARIABLE &&
                           strcmp(plain_name(survey, node->parts[0]->text), "facts") == 0;
    const char *path = reads && node->len > 1 ? node->parts[1]->text.data : NULL;
    return path ? arena_str(survey->arena, str_bytes(path, strcspn(path, "."))).data : NULL;
}

static void judge_tree(const struct survey *survey, const struct pp_node *node) {
    const char *fact = fact_read_by(survey, node);
    const char *function = node->kind == PP_CALL ? plain_name(survey, node->text) : NULL;
    if (fact && value_get(survey->ruby_facts, fact))
        lack(survey, node, "fact", fact, "it is written in Ruby; give it as an external fact");
    if (function && !puppet_has_function(function))
        judge_name(survey, node, "Puppet function", survey->functions, function);
    if (node->kind == PP_TYPE && str_is(node->text, "Deferred"))
        lack(survey, node, "data type", "Deferred", NULL);
    if (node->kind == PP_RESOURCE || node->kind == PP_DEFAULTS || node->kind == PP_COLLECTOR)
        judge_resource(survey, node);
    for (size_t i = 0; i < node->len; i++)
        if (node->parts[i])
            judge_tree(survey, node->parts[i]);
}

static void note_definitions(struct survey *survey, const struct pp_node *block,
                             const char *outer) {
    for (size_t i = 0; i < block->len; i++) {
        const struct pp_node *node = block->parts[i];
        if (node->kind != PP_CLASS && node->kind != PP_DEFINE && node->kind != PP_FUNCTION)
            continue;
        char *name = arena_printf(survey->arena, "%s%s", outer, plain_name(survey, node->text));
        if (node->kind == PP_CLASS)
            note_definitions(survey, node->parts[2], arena_printf(survey->arena, "%s::", name));
        else
            value_set_bool(node->kind == PP_DEFINE ? survey->types : survey->functions, name, true);
        name[strcspn(name, ":")] = '\0';
        value_set_bool(survey->modules, name, true);
    }
}

/* If `path` lies in `folder`, what it defines: a/b.rb gives a::b. Else NULL. */
static const char *ruby_name(struct arena *arena, const char *path, const char *folder) {
    CLEANUP(buf_free) struct buf name = {0};
    const char *inside = strstr(path, folder);
    if (!inside)
        return NULL;
    for (const char *at = inside + strlen(folder); *at && *at != '.'; at++)
        buf_add(&name, *at == '/' ? STR("::") : str_bytes(at, 1));
    return arena_str(arena, buf_str(&name)).data;
}

static void note_ruby(struct survey *survey, const char *path) {
    const char *function = ruby_name(survey->arena, path, "/lib/puppet/functions/")
                               ?: ruby_name(survey->arena, path, "/lib/puppet/parser/functions/");
    const char *type = ruby_name(survey->arena, path, "/lib/puppet/type/");
    const char *provider = ruby_name(survey->arena, path, "/lib/puppet/provider/");
    if (function && !value_get(survey->functions, function))
        value_set_bool(survey->functions, function, false);
    if (type)
        value_set_bool(survey->types, type, false);
    if (provider && native_named(survey, tree_basename(tree_dirname(survey->arena, path))))
        report_add(survey->report, (struct place){.file = path},
                   (struct finding){VERDICT_UNDECIDED, "provider", provider,
                                    "it is written in Ruby, which matters if anything uses it"});
}

/* The parser's error starts with "path:line: ". */
static void parse(struct survey *survey, const char *path, struct str text) {
    struct error problem;
    bool is_erb = ends_with(path, ".erb");
    struct pp_node *tree =
        (is_erb                    ? erb_parse
         : ends_with(path, ".epp") ? puppet_parse_epp
                                   : puppet_parse)(survey->arena, text, path, &problem);
    survey->report->files_read++;
    if (tree) {
        value_append(survey->trees, value_object(survey->arena, NULL, tree));
        if (ends_with(path, ".pp"))
            note_definitions(survey, tree, "");
        return;
    }
    char *cause = problem.text;
    unsigned long line = 0;
    if (str_starts_with(str_of(cause), str_of(path)))
        line = strtoul(cause + strlen(path) + 1, &cause, 10);
    report_add(survey->report, (struct place){path, (uint32_t)line, NULL},
               (struct finding){VERDICT_MISSING, is_erb ? "ERB" : "Puppet syntax",
                                cause + strspn(cause, ": "), NULL});
}

static bool is_module(const struct survey *survey, const char *path) {
    return tree_is_folder(tree_join(survey->arena, path, "manifests"));
}

/* A module's own tests and the files that it only copies are not run, and `concat` is built in. */
static bool is_passed_over(const struct survey *survey, const struct tree_entry *entry) {
    static const char *const names[] = {"spec", "examples", "tests", "files", "plans"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(entry->name, names[i]) == 0)
            return is_module(survey, tree_dirname(survey->arena, entry->path));
    return entry->name[0] == '.' ||
           (strcmp(entry->name, "concat") == 0 && is_module(survey, entry->path));
}

/* Debian puts a module on the module path as a link. */
static void add_folder(struct survey *survey, const char *path) {
    if (tree_is_folder(path))
        value_set_bool(survey->folders, tree_resolve(survey->arena, path), true);
}

static int visit(void *data, const struct tree_entry *entry, struct error *err) {
    struct survey *survey = data;
    CLEANUP(buf_free) struct buf text = {0};
    if (is_passed_over(survey, entry))
        return TREE_SKIP;
    if (S_ISLNK(entry->status.st_mode) && is_module(survey, entry->path))
        add_folder(survey, entry->path);
    bool is_ruby = ends_with(entry->name, ".rb"),
         is_fact = is_ruby && strstr(entry->path, "/lib/facter/"),
         is_code = ends_with(entry->name, ".pp") ||
                   (check_is_puppets(entry->name) && strstr(entry->path, "/templates/"));
    if (!S_ISREG(entry->status.st_mode) || (!is_ruby && !is_code))
        return TREE_ENTER;
    const char *path = arena_str(survey->arena, str_of(entry->path)).data;
    if ((is_fact || is_code) && file_read(path, PUPPET_MAX_BYTES, &text, err) < 0)
        return TREE_FAILED;
    if (is_fact)
        puppet_note_ruby_facts(survey->ruby_facts, buf_str(&text), path);
    else if (is_ruby)
        note_ruby(survey, path);
    else if (strlen(buf_text(&text)) == text.len) /* SELinux's binary policies end in .pp too. */
        parse(survey, path, buf_str(&text));
    return TREE_ENTER;
}

int check_manifests(struct report *report, const struct value *folders, struct error *err) {
    struct arena *arena = report->arena;
    struct survey survey = {report,
                            arena,
                            puppet_natives(arena),
                            value_list(arena),
                            value_map(arena),
                            value_map(arena),
                            value_map(arena),
                            value_map(arena),
                            value_map(arena)};
    for (size_t i = 0; i < folders->list.len; i++)
        add_folder(&survey, folders->list.items[i]->str.data);
    for (size_t i = 0; i < survey.folders->map.len; i++)
        if (tree_walk(survey.folders->map.entries[i].key->str.data, visit, &survey, err) < 0)
            return -1;
    for (size_t i = 0; i < survey.trees->list.len; i++)
        judge_tree(&survey, survey.trees->list.items[i]->object.data);
    return 0;
}
