/* Any bytes, as each kind of body, header and password file, are refused or read. A body that was
 * read is then taken as a command. */
#include "api/body.h"
#include "api/command.h"
#include "api/password_file.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_warning(void *context UNUSED, const char *text UNUSED) {
}

static void take_as_command(struct arena *arena, const struct value *body) {
    struct error err;
    struct session session = {.arena = arena, .err = &err, .owner.warn = ignore_warning};
    struct arguments arguments;
    if (!value_is(body, VALUE_MAP))
        return;
    const struct value *request = command_to_job(&session, body);
    assert(!request ||
           (value_is_text(value_get(request, "op"), "publish") && !value_get(request, "as")));
    command_to_arguments(arena, body, &arguments, &err);
}

static void take_as_password_file(struct str text) {
    /* Not htpasswd, whose hashes may ask for any amount of work. */
    static const struct password_file files[] = {
        {"plain", PASSWORD_PLAIN, .separator = {"::", 2}, .user_field = 3, .password_field = 1},
        {"digest", PASSWORD_HTDIGEST, DIGEST_SHA256, "realm", {":", 1}, 1, 3},
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert(password_file_check(&files[i], text, "a", "\n", &err) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const types[] = {"application/json", "text/yaml", "text/plain",
                                        "application/x-www-form-urlencoded"};
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct str bytes = str_bytes(data, size);
    const char *header = arena_str(arena, bytes).data;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        take_as_command(arena, body_parse(arena, types[i], bytes, &err));
    body_parse(arena, header, STR("1"), &err);
    body_prefers_yaml(header);
    body_cookie(arena, header, "a");
    body_basic_credentials(arena, header);
    take_as_password_file(bytes);
    return 0;
}
