/* The C library's Unicode tables, whatever locale the environment names. */
#pragma once
#include <locale.h>

/* The first call reads a file. On a machine without C.UTF-8 it gives the C locale. Never freed. */
locale_t utf8_locale(void);
