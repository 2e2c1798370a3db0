/* The texts that a part of a template can yield, as far as its constants tell. For surveys. */
#pragma once
#include "render/jinja/survey.h"
#include "render/jinja/tree.h"

struct speller {
    struct arena *arena;
    struct value *assigned; /* For each name, a list of objects whose kind is a node, or NULL. */
    struct value *spelled;  /* For each name that was asked for, its texts. */
    int depth;
};

static inline bool jinja_has_elif(const struct node *node) {
    return node->kind == NODE_IF && node->orelse && node->orelse->kind == NODE_IF &&
           !node->orelse->next;
}

/* Calls `visit` on `node`, those chained after it, and all below them, parents first. */
void jinja_walk_tree(const struct node *node, void (*visit)(void *data, const struct node *node),
                     void *data);

struct speller jinja_speller(struct arena *arena, const struct template *template,
                             const struct value *known);
/* A short list of strings, never empty, with JINJA_HOLE for what is not known. A variable stands
 * for all that the template assigns to it anywhere. `node` is an expression, or a statement for
 * which jinja_is_inline holds. The caller must not change the list. */
RETURNS_NONNULL struct value *jinja_spell(struct speller *speller, const struct node *node);
/* Each of `heads` followed by each of `tails`; holes take the place of too many, or too much. */
RETURNS_NONNULL struct value *jinja_spell_joined(struct arena *arena, const struct value *heads,
                                                 const struct value *tails);
RETURNS_NONNULL struct value *jinja_spell_text(struct arena *arena, struct str text);
/* Whether the statement only prints, and no line break. */
bool jinja_is_inline(const struct node *node);

/* Fills in the survey's `outline` and `macros`. */
void jinja_outline(struct speller *speller, const struct template *template,
                   struct jinja_survey *survey);
