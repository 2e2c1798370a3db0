/* The forms in which results are printed. output.c lists them in its table. */
#pragma once
#include "cli/output.h"

void format_nested(struct output *out, struct value *data);
/* The same, for a value that lies `indent` columns inside another form. */
void format_nested_at(struct output *out, struct value *data, size_t indent);

void format_json(struct output *out, struct value *data);
void format_yaml(struct output *out, struct value *data);
void format_txt(struct output *out, struct value *data);
void format_raw(struct output *out, struct value *data);
void format_pprint(struct output *out, struct value *data);
void format_values(struct output *out, struct value *data);
void format_quiet(struct output *out, struct value *data);
/* A map from agents to the results of their state runs. */
void format_highstate(struct output *out, struct value *data);
/* A map from the names of functions to their manuals. */
void format_doc(struct output *out, struct value *data);
/* A map from Salt's names for the states of keys to lists of names, or to maps of fingerprints. */
void format_key(struct output *out, struct value *data);
/* Maps from agents to results. Nothing is printed until format_fold_finish. */
void format_fold(struct output *out, struct value *data);
void format_fold_finish(struct output *out);
