/* What the readers of plays, roles and tasks share. */
#pragma once
#include "render/playbook/play.h"

enum keyword_place {
    ON_PLAY = 1 << 0,
    ON_ROLE = 1 << 1,
    ON_BLOCK = 1 << 2,
    ON_TASK = 1 << 3,
    ON_HANDLER = 1 << 4,
};

struct reader {
    struct project *project;
    struct error *err;
};

/* Whether Ansible has that keyword in any of `places`. */
bool keyword_is_known(struct str name, unsigned places);
/* Notes each of the node's keywords that is not supported; with `strict`, also each unknown one. */
void keywords_review(struct project *project, const struct task *node, unsigned places,
                     bool strict);

/* Sets the error, with the node's place, and returns NULL. */
void *reader_fail(struct reader *reader, const struct task *node, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* A node below `parent`, with the keywords and `vars` of the map `source`, which may be NULL. */
struct task *reader_node(struct reader *reader, const struct task *parent, const char *file,
                         const struct value *source);
/* A name that must be known while reading, templated with the variables that are. */
const char *reader_name(struct reader *reader, const struct task *node, const struct value *name);
/* Appends the tasks of `source`, a list or nothing. */
int reader_tasks(struct reader *reader, const struct task *parent, const char *file,
                 const struct value *source, struct task_list *tasks);
/* The same for handlers, which are added to the play. */
int reader_handlers(struct reader *reader, const struct task *parent, const char *file,
                    const struct value *source);

/* An entry of a play's `roles`. */
struct task *reader_listed_role(struct reader *reader, const struct task *parent, const char *file,
                                const struct value *entry);
/* Makes `node` the role that the arguments of import_role or include_role name. */
int reader_fill_role(struct reader *reader, struct task *node, const struct value *args,
                     bool is_public);
