#include "topology/tests/keys.h"

#include "base/arena.h"
#include "base/table.h"

#include <assert.h>
#include <sodium.h>

enum {
    MEMO_MAX_BYTES = 64 << 20
};

/* The linker's --wrap sends calls from other files to the second of each pair. */
__typeof__(key_verify) __real_key_verify, __wrap_key_verify;
__typeof__(key_to_link) __real_key_to_link, __wrap_key_to_link;
__typeof__(identity_sign) __real_identity_sign, __wrap_identity_sign;
__typeof__(identity_pair_key) __real_identity_pair_key, __wrap_identity_pair_key;

struct memo {
    bool known, valid;
    struct key key;
    unsigned char signature[SIGNATURE_BYTES];
    size_t question_len;
    char question[];
};

const struct identity *test_identity(size_t number) {
    static struct identity *made[TEST_KEY_COUNT];
    assert(number < TEST_KEY_COUNT);
    if (!made[number] && sodium_init() >= 0)
        made[number] = identity_new(&(struct key){{(unsigned char)number}});
    return made[number];
}

static struct str question_of(const void *item) {
    const struct memo *memo = item;
    return str_bytes(memo->question, memo->question_len);
}

/* Once the memory is full, what is new gets a blank that nobody keeps. */
static struct memo *recall(char operation, const struct key *key, enum purpose purpose,
                           struct str first, struct str second) {
    static struct table table = {.key_of = question_of};
    static struct buf question;
    static struct memo blank;
    static struct arena *arena;
    arena = arena ? arena : arena_new();
    question.len = 0;
    buf_add_char(&question, operation);
    buf_add_char(&question, (char)purpose);
    buf_add(&question, key_str(key));
    buf_add(&question, str_bytes(&first.len, sizeof first.len));
    buf_add(&question, first);
    buf_add(&question, second);
    struct memo *memo = table_find(&table, buf_str(&question));
    blank.known = false;
    if (memo || arena_used(arena) > MEMO_MAX_BYTES)
        return memo ? memo : &blank;
    memo = arena_alloc(arena, sizeof *memo + question.len);
    memo->question_len = question.len;
    memcpy(memo->question, question.data, question.len);
    table_add(&table, memo);
    return memo;
}

bool __wrap_key_verify(const struct key *key, enum purpose purpose, struct str message,
                       struct str signature) {
    struct memo *memo = recall('v', key, purpose, message, signature);
    if (!memo->known)
        memo->valid = __real_key_verify(key, purpose, message, signature);
    memo->known = true;
    return memo->valid;
}

bool __wrap_key_to_link(const struct key *key, struct key *link_public) {
    struct memo *memo = recall('l', key, 0, STR(""), STR(""));
    if (!memo->known)
        memo->valid = __real_key_to_link(key, &memo->key);
    memo->known = true;
    *link_public = memo->key;
    return memo->valid;
}

void __wrap_identity_sign(const struct identity *identity, enum purpose purpose, struct str message,
                          unsigned char signature[SIGNATURE_BYTES]) {
    struct memo *memo = recall('s', &identity->public_key, purpose, message, STR(""));
    if (!memo->known)
        __real_identity_sign(identity, purpose, message, memo->signature);
    memo->known = true;
    memcpy(signature, memo->signature, SIGNATURE_BYTES);
}

bool __wrap_identity_pair_key(const struct identity *identity, const struct key *other,
                              struct key *pair) {
    struct memo *memo = recall('p', &identity->public_key, 0, key_str(other), STR(""));
    if (!memo->known)
        memo->valid = __real_identity_pair_key(identity, other, &memo->key);
    memo->known = true;
    *pair = memo->key;
    return memo->valid;
}
