/* Permission bits as chmod reads them. */
#pragma once
#include "base/error.h"

#include <sys/stat.h>

/* What "0644" or "u=rw,go-w" makes of a file whose st_mode is `present`. -1 if it is neither. */
int mode_from_text(const char *text, mode_t present, struct error *err);
