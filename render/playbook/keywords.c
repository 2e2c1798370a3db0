/* The keywords of plays, roles, blocks and tasks. */
#include "render/playbook/reader.h"

#include "render/playbook/words.h"

#define ANYWHERE (ON_PLAY | ON_ROLE | ON_BLOCK | ON_TASK)

static const struct keyword {
    const char *names;
    unsigned places;
    const char *choices; /* The only values that are supported, or NULL for any. */
} keywords[] = {
    {"name vars tags connection port remote_user environment module_defaults collections no_log "
     "run_once ignore_errors ignore_unreachable check_mode diff any_errors_fatal throttle timeout "
     "become become_user",
     ANYWHERE, NULL},
    {"become_method", ANYWHERE, PLAY_BECOME_METHODS},
    {"become_flags become_exe", ANYWHERE, ""},
    {"debugger", ANYWHERE, "never"},
    {"when delegate_to delegate_facts", ON_ROLE | ON_BLOCK | ON_TASK, NULL},
    {"hosts user gather_facts gather_subset gather_timeout vars_files vars_prompt roles pre_tasks "
     "tasks post_tasks handlers serial max_fail_percentage force_handlers",
     ON_PLAY, NULL},
    {"fact_path", ON_PLAY, ""},
    {"order", ON_PLAY, "inventory reverse_inventory sorted reverse_sorted shuffle"},
    {"strategy", ON_PLAY, "linear free host_pinned ansible.builtin.linear ansible.builtin.free"},
    {"role", ON_ROLE, NULL},
    {"block rescue always", ON_BLOCK, NULL},
    {"notify", ON_BLOCK | ON_TASK, NULL},
    {"action local_action args register loop loop_control until retries delay changed_when "
     "failed_when async poll",
     ON_TASK, NULL},
    {"listen", ON_HANDLER, NULL},
};

static const struct keyword *find(struct str name, unsigned places) {
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (keywords[i].places & places && words_include(keywords[i].names, name))
            return &keywords[i];
    return NULL;
}

bool keyword_is_known(struct str name, unsigned places) {
    return find(name, places);
}

void keywords_review(struct project *project, const struct task *node, unsigned places,
                     bool strict) {
    struct arena *arena = project->arena;
    for (size_t i = 0; i < node->keywords->map.len; i++) {
        const struct value_entry *entry = &node->keywords->map.entries[i];
        struct lack lack = {node->file, entry->key->line, "keyword",
                            .name = words_as_text(arena, entry->key)};
        const struct keyword *keyword = find(str_of(lack.name), places);
        if (keyword && keyword->choices && value_truthy(entry->value)) {
            struct str given = str_of(words_as_text(arena, entry->value));
            if (words_include(keyword->choices, given) ||
                (*keyword->choices && words_have_template(given)))
                continue;
            lack.note = *keyword->choices ? arena_printf(arena, "with '%s'", given.data) : NULL;
            project_lacks(project, lack);
        } else if (!keyword && strict) {
            project_lacks(project, lack);
        }
    }
}
