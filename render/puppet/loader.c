/* Finds modules, and reads the file that a name says its definition is in. */
#include "render/puppet/compiler.h"

#include "base/file.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

bool pp_read_file(struct pp_compiler *c, const char *path, struct str *text) {
    struct buf bytes = {0};
    int status = file_read(path, PUPPET_MAX_BYTES, &bytes, c->err);
    *text = arena_str(c->arena, buf_str(&bytes));
    buf_free(&bytes);
    if (status < 0 && c->err->code != ENOENT && c->err->code != ENOTDIR)
        pp_abort_with_error(c);
    return status == 0;
}

static void free_matches(void *matches) {
    globfree(matches);
}

const struct value *pp_glob(struct pp_compiler *c, const char *pattern) {
    struct value *paths = value_list(c->arena);
    CLEANUP(free_matches) glob_t matches = {0};
    if (glob(pattern, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            value_append(paths, value_text(c->arena, matches.gl_pathv[i]));
    return paths;
}

/* A name may come from a fact, and so from the node: it must not lead out of the module path. */
static bool is_name(const char *name) {
    return *name && *name != ':' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_:")];
}

/* The first folder of the module path that has it wins. */
static const char *module_folder(struct pp_compiler *c, const char *module) {
    const struct value *folders = c->request->module_path;
    struct stat info;
    for (size_t i = 0; is_name(module) && !value_get(c->loaded, module) && i < folders->list.len;
         i++) {
        const char *folder =
            arena_printf(c->arena, "%s/%s", folders->list.items[i]->str.data, module);
        if (stat(folder, &info) == 0 && S_ISDIR(info.st_mode))
            value_set_text(c->loaded, module, folder);
    }
    return value_get_text(c->loaded, module, NULL);
}

const char *pp_module_file(struct pp_compiler *c, const char *reference, const char *folder) {
    size_t len = strcspn(reference, "/");
    const char *module = module_folder(c, arena_str(c->arena, str_bytes(reference, len)).data);
    if (strstr(reference, "/../") || str_ends_with(str_of(reference), STR("/..")))
        pp_abort(c, "%s climbs out of its folder", reference);
    if (reference[0] == '/')
        return reference;
    return module ? arena_printf(c->arena, "%s/%s%s", module, folder, reference + len) : NULL;
}

/* Classes and defined types share their names. */
static const char *key_of(struct pp_compiler *c, enum pp_kind kind, const char *name) {
    return arena_printf(c->arena, "%d %s", kind == PP_DEFINE ? PP_CLASS : kind, name);
}

static void note_definitions(struct pp_compiler *c, const struct pp_node *block, const char *outer,
                             const char *module);

static void note_definition(struct pp_compiler *c, const struct pp_node *node, const char *outer,
                            const char *module) {
    struct pp_definition *definition = arena_alloc(c->arena, sizeof *definition);
    const char *name = arena_printf(c->arena, "%s%s", outer, pp_plain_name(c, node->text));
    const char *key = key_of(c, node->kind, name);
    const struct value *known = value_get(c->definitions, key);
    if (known) {
        const struct pp_node *first = ((const struct pp_definition *)known->object.data)->node;
        c->at = node;
        pp_abort(c, "%s is already defined at %s:%u", name, first->file, first->line);
    }
    *definition = (struct pp_definition){node, name, .module = module};
    value_set(c->definitions, key, value_object(c->arena, NULL, definition));
    if (node->kind == PP_CLASS)
        note_definitions(c, node->parts[2], arena_printf(c->arena, "%s::", name), module);
}

static void note_definitions(struct pp_compiler *c, const struct pp_node *block, const char *outer,
                             const char *module) {
    for (size_t i = 0; i < block->len; i++) {
        struct pp_node *node = block->parts[i];
        if (node->kind == PP_NODE)
            value_append(c->node_blocks, value_object(c->arena, NULL, node));
        else if (node->kind >= PP_CLASS && node->kind <= PP_ALIAS)
            note_definition(c, node, outer, module);
    }
}

struct pp_node *pp_load(struct pp_compiler *c, struct str text, const char *file,
                        const char *module) {
    struct pp_node *block = puppet_parse(c->arena, text, file, c->err);
    if (!block) {
        c->at = NULL;
        pp_abort_with_error(c);
    }
    note_definitions(c, block, "", module);
    return block;
}

static char *as_path(struct pp_compiler *c, const char *name) {
    size_t mark = c->text.len;
    for (; *name; name += *name == ':' && name[1] == ':' ? 2 : 1)
        buf_add_char(&c->text, (char)(*name == ':' ? '/' : *name));
    return arena_printf(c->arena, "%s", pp_take_text(c, mark)->str.data);
}

static void load_once(struct pp_compiler *c, const char *reference, const char *folder) {
    const char *path = pp_module_file(c, reference, folder);
    struct str text;
    if (!path || value_get(c->loaded, path))
        return;
    value_set_bool(c->loaded, path, true);
    if (pp_read_file(c, path, &text))
        pp_load(c, text, path,
                arena_str(c->arena, str_bytes(reference, strcspn(reference, "/"))).data);
}

/* a::b::c may also be in the file of a::b, or in a's init.pp. */
struct pp_definition *pp_find_definition(struct pp_compiler *c, enum pp_kind kind,
                                         const char *name) {
    const char *key = key_of(c, kind, name);
    const char *folder = kind == PP_ALIAS      ? "types"
                         : kind == PP_FUNCTION ? "functions"
                                               : "manifests";
    char *stem = as_path(c, name);
    for (bool more = is_name(name); more && !value_get(c->definitions, key);) {
        char *slash = strrchr(stem, '/');
        load_once(c, arena_printf(c->arena, slash ? "%s.pp" : "%s/init.pp", stem), folder);
        if ((more = slash && kind == PP_CLASS))
            *slash = '\0';
    }
    if (kind == PP_ALIAS && str_starts_with(str_of(name), STR("stdlib::")) &&
        !module_folder(c, "stdlib") && !value_get(c->loaded, "the standard types")) {
        value_set_bool(c->loaded, "the standard types", true);
        pp_load(c, str_of(pp_standard_types), "the standard types", "stdlib");
    }
    const struct value *found = value_get(c->definitions, key);
    return found ? found->object.data : NULL;
}

bool pp_has_ruby(struct pp_compiler *c, const char *folder, const char *name) {
    const struct value *folders = c->request->module_path;
    bool found = false;
    for (size_t i = 0; is_name(name) && !found && i < folders->list.len; i++)
        found = pp_glob(c, arena_printf(c->arena, "%s/*/lib/puppet/%s/%s.rb",
                                        folders->list.items[i]->str.data, folder, as_path(c, name)))
                    ->list.len;
    return found;
}
