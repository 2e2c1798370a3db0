/* The topology page's static files, which are the folder web/, embedded. They hold nothing about
 * the fleet, so anybody may fetch them. */
#include "api/page.h"

#define WEB_FILE(symbol, name, path)                                                               \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection");      \
    extern const char(symbol)[] __attribute__((visibility("hidden")));
#include WEB_FILES
#undef WEB_FILE

static const struct {
    const char *name, *text;
} files[] = {
#define WEB_FILE(symbol, name, path) {name, symbol},
#include WEB_FILES
#undef WEB_FILE
};

static const struct {
    const char *extension, *type;
} types[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

/* With trusted types demanded and none allowed, the browser refuses to parse any string as markup.
 */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *type_of(const char *name) {
    size_t i = 0;
    while (i + 1 < COUNT_OF(types) && !str_ends_with(str_of(name), str_of(types[i].extension)))
        i++;
    return types[i].type;
}

int page_file_get(struct api_call *call) {
    const char *name = *call->rest ? call->rest : "index.html";
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(files[i].name, name) == 0) {
            value_set_text(call->reply_headers, "Content-Security-Policy", policy);
            return api_reply_bytes(call, type_of(name), str_of(files[i].text));
        }
    }
    return api_refuse(call, STATUS_NOT_FOUND, "the page has no such file");
}
