/* The part of ERB that holds only variables, conditions and loops. */
#pragma once
#include "render/puppet/syntax.h"

/* Returns a BLOCK that prints, as puppet_parse does. Richer Ruby is refused, with its line. */
struct pp_node *erb_parse(struct arena *arena, struct str text, const char *file,
                          struct error *err);
/* The name of the function that stands for a method or an operator. NULL if none does. */
const char *erb_function_for(struct arena *arena, const char *method);
