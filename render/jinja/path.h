/* Paths as text. Nothing here looks at a disk. */
#pragma once
#include "render/jinja/runtime.h"

/* Without ".", "name/.." and repeated or final slashes, as Python's normpath has it. */
RETURNS_NONNULL struct value *jinja_normal_path(struct render *r, struct str path);
