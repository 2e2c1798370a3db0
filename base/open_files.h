/* The limit on how many files this process may have open. */
#pragma once
#include <stddef.h>

/* Sets it as high as is allowed, but no higher than `most`, and returns it. */
size_t open_files_allow(size_t most);
