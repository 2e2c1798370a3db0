/* Puts one regular file in place, for file.managed, file.recurse and file.serialize. */
#pragma once
#include "agent/fs/source.h"
#include "agent/states/file/common.h"

struct place_options {
    bool makedirs, show_changes;
    const char *backup, *tmp_dir, *tmp_ext;
    struct arg_texts check_cmd;
};
extern const struct arg_spec place_options_spec[];

struct placement {
    const char *path;
    struct place_options options;
    struct wanted wanted;
    int dir_mode;
    bool replace, follow;
    /* The content is `text` if its data is not NULL, else that of `source`, else nothing. */
    struct str text;
    struct source *source;
    struct value *diff; /* Reported in place of the diff of `text`, unless NULL. */

    /* What place_examine and place_inspect find. */
    bool exists, rewrite;
    struct stat status;
};

/* Looks at what is at `path`. Fails on a folder. */
int place_examine(struct placement *place, struct error *err);
/* Whether, after place_examine, the content matters at all. */
static inline bool place_needs_content(const struct placement *place) {
    return place->replace || !place->exists;
}
/* Takes the content from `source`, rendered now if `template` names an engine. */
int place_take_source(struct state *state, struct placement *place, struct source *source,
                      const struct value *template, const struct templating *templating,
                      bool keep_mode, struct error *err);
/* What a template sees: the file's name, owner, mode and accumulators, then the user's own. */
struct value *place_variables(struct state *state, const struct placement *place,
                              const struct templating *templating);
/* Follows place_examine, and fills the empty map `expected`. Returns a state_verdict. An unchanged
 * file costs one reading of it. */
int place_inspect(struct state *state, struct placement *place, struct value *expected,
                  struct error *err);
/* Returns the changes, or NULL. */
struct value *place_apply(struct state *state, struct placement *place, struct value *expected,
                          struct error *err);

/* The two steps of a state that is one placement, with their comments. */
int place_state_inspect(struct state *state, struct placement *place, struct error *err);
state_step place_state_apply;
