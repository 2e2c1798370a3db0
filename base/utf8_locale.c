#include "base/utf8_locale.h"

#include <pthread.h>

static locale_t locale;

static void load(void) {
    locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) ?: newlocale(LC_CTYPE_MASK, "C", NULL);
}

locale_t utf8_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return locale;
}
