/* Turns files into text or data through a pipeline such as "jinja|yaml", with the variables that
 * Salt gives templates. A renderer lasts for one run, in which it reads and parses each template
 * once. All that it makes lives in its arena. */
#pragma once
#include "render/files.h"
#include "render/jinja/jinja.h"

struct render_host {
    const struct files *files;
    const struct value *settings; /* For `renderer`, `jinja_env`, `state_top` and the like. */
    /* Supplies `salt`, `grains`, `pillar` and `opts`. Its `load` is not used. */
    struct jinja_host templates;
    /* Returns what the run() of `text` does. It gets the `data` of `templates`. May be NULL. */
    struct value *(*run_python)(void *data, const char *path, struct str text,
                                struct value *variables, struct error *err);
};

struct render_input {
    const char *env;
    /* The file to render. With `text`, it only labels errors and anchors relative imports, and may
     * be NULL. */
    const char *path;
    struct str text;               /* Rendered in place of a file, unless its `data` is NULL. */
    const char *sls;               /* Set for an SLS file, to which `jinja_sls_env` applies. */
    const struct value *variables; /* A map, or NULL. They win over the standard ones. */
    const char *pipeline;          /* For data without a "#!" line. NULL for `renderer`. */
};

struct renderer;

/* Copies `host`, and borrows what that points to. */
RETURNS_NONNULL struct renderer *renderer_new(struct arena *arena, const struct render_host *host);
RETURNS_NONNULL const struct render_host *renderer_host(const struct renderer *renderer);

/* These return 1, or 0 if the file is not there, or -1. Errors name the file and the line.
 *
 * Renders with Jinja alone, or with Python if `pipeline` is "py". The text is terminated. A file
 * that is not text passes unchanged. */
int renderer_text(struct renderer *renderer, const struct render_input *input, struct str *text,
                  struct error *err);
/* Runs the whole pipeline. One that ends in text gives a string, and an empty file gives null. */
int renderer_data(struct renderer *renderer, const struct render_input *input, struct value **data,
                  struct error *err);

/* The rest is for reading files without rendering them. */

/* The pipeline for `text`: that of its "#!" line, else `given` unless NULL, else the setting. */
struct str renderer_pipeline(const struct value *settings, const char *given, struct str text);
/* Takes the first renderer's name, without its arguments, from `*pipeline`. False at the end. */
bool renderer_next_stage(struct str *pipeline, struct str *name);
bool renderer_has_stage(struct str name);
/* An engine with the configured syntax. NULL if a setting of that is bad. */
const struct jinja *renderer_jinja(struct renderer *renderer, bool for_sls, struct error *err);
