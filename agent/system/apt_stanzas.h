/* apt's .sources files, whose stanzas each stand for several lines of a sources.list. */
#pragma once
#include "agent/system/textfile.h"

/* A list of those lines, for apt_source_parse. A key that a stanza holds inline is left out. */
RETURNS_NONNULL struct value *apt_stanzas_as_lines(struct arena *arena,
                                                   const struct textfile *file);
