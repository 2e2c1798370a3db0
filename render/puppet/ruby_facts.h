/* The facts that modules compute in Ruby. No agent has them, so reading one is refused. */
#pragma once
#include "base/value.h"

/* Maps each fact that the Ruby `source` adds to its `path`, but for those that are built in. */
void puppet_note_ruby_facts(struct value *facts, struct str source, const char *path);
