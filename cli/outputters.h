/* The forms in which results are printed. output.c lists them in its table. */
#pragma once
#include "cli/output.h"

void render_nested(struct output *out, struct value *data);
/* The same, for a value that lies `indent` columns inside another form. */
void render_nested_at(struct output *out, struct value *data, size_t indent);

void render_json(struct output *out, struct value *data);
void render_yaml(struct output *out, struct value *data);
void render_txt(struct output *out, struct value *data);
void render_raw(struct output *out, struct value *data);
void render_pprint(struct output *out, struct value *data);
void render_values(struct output *out, struct value *data);
void render_quiet(struct output *out, struct value *data);
/* A map from the names of functions to their manuals. */
void render_doc(struct output *out, struct value *data);
/* A map from Salt's names for the states of keys to lists of names, or to maps of fingerprints. */
void render_key(struct output *out, struct value *data);
