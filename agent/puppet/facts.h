/* Facter's facts, from the grains and from a site's own files and variables. */
#pragma once
#include "agent/function.h"

/* A map. External facts come from facts.d, as YAML, JSON, key=value text or a program that prints
 * such lines; $FACTER_name wins over all. */
struct value *puppet_facts(struct function_context *ctx, struct error *err);
