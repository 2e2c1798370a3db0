/* Checks one SLS file or template: its renderers, its Jinja, and its states. */
#pragma once
#include "cli/check/judge.h"
#include "render/renderer.h"

enum sls_role {
    SLS_MAYBE_TEMPLATE, /* Any file of a tree. */
    SLS_TEMPLATE,       /* Its macros may hold states. */
    SLS_INCLUDED,       /* A template whose text may be states too. */
    SLS_DATA,           /* Pillar, or a top file. */
    SLS_STATES,
};

struct sls_reader {
    struct judge *judge;
    struct renderer *renderer; /* Gives the settings and the syntax, and renders nothing. */
    /* Lists, which gain the paths of the templates that files name. A path may be a folder's. */
    struct value *templates, *included;
};

/* `path` is its name in the environment, and `file` that in the report. */
void check_sls(const struct sls_reader *reader, enum sls_role role, const char *path,
               const char *file, struct str text);
/* Reports the stages of "jinja|yaml" that there is no renderer for. Returns whether there is none.
 */
bool check_pipeline(struct judge *judge, struct place place, struct str pipeline);
