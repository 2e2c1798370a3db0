#include "render/puppet/ruby_facts.h"

#include "render/puppet/compiler.h"

/* Of the standard library. Those of Puppet Enterprise are rightly undef. */
#define BUILT_IN                                                                                   \
    "root_home package_provider service_provider is_pe pe_version pe_major_version "               \
    "pe_minor_version pe_patch_version"

void puppet_note_ruby_facts(struct value *facts, struct str source, const char *path) {
    struct arena *arena = facts->map.arena;
    for (ptrdiff_t at; (at = str_find(source, STR("Facter.add"))) >= 0;) {
        source = str_slice(source, (size_t)at + strlen("Facter.add"), source.len);
        const char *call =
            arena_str(arena, str_slice(source, 0, source.len < 200 ? source.len : 200)).data;
        const char *start = call + strspn(call, "( :'\"");
        struct str name = str_bytes(start, strcspn(start, "'\"), \r\n"));
        if (!pp_has_word(BUILT_IN, name))
            value_put(facts, value_str(arena, name), value_text(arena, path));
    }
}

static struct value *find_all(struct pp_compiler *c) {
    const struct value *folders = c->request->module_path;
    struct value *facts = value_map(c->arena);
    struct str source;
    for (size_t i = 0; i < folders->list.len; i++) {
        const struct value *paths = pp_glob(
            c, arena_printf(c->arena, "%s/*/lib/facter/*.rb", folders->list.items[i]->str.data));
        for (size_t j = 0; j < paths->list.len; j++)
            if (pp_read_file(c, paths->list.items[j]->str.data, &source))
                puppet_note_ruby_facts(facts, source, paths->list.items[j]->str.data);
    }
    return facts;
}

struct value *pp_fact(struct pp_compiler *c, struct str name) {
    struct value *fact = value_find_str(c->request->facts, name);
    if (fact)
        return fact;
    c->ruby_facts = c->ruby_facts ?: find_all(c);
    const struct value *path = value_find_str(c->ruby_facts, name);
    if (path)
        pp_abort(c,
                 "the fact %.*s is written in Ruby (%s), which is not supported; give it as an "
                 "external fact",
                 STR_ARG(name), path->str.data);
    return NULL;
}
