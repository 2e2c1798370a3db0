/* Digests against the published vectors for "abc", whole, in pieces and from a file. */
#include "base/digest.h"
#include "base/tests/unit.h"

#include <sys/mman.h>
#include <unistd.h>

static const char *const vectors[][2] = {
    {"md5", "900150983cd24fb0d6963f7d28e17f72"},
    {"SHA1", "a9993e364706816aba3e25717850c26c9cd0d89d"},
    {"sha224", "23097d223405d8228642a477bda255b32aadbce4bda0b3f7e36c9da7"},
    {"sha256", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
    {"sha384", "cb00753f45a35e8bb5a03d699ac65007272c32ab0eded1631a8b605a43ff5bed"
               "8086072ba1e7cc2358baeca134c825a7"},
    {"sha512", "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a"
               "2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f"},
};

static void matches_the_vectors(UNUSED void **state) {
    CLEANUP(closep) int fd = memfd_create("abc", 0);
    assert_int_equal(write(fd, "abc", 3), 3);
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        struct error err;
        enum digest_type type = DIGEST_MD5, guessed = DIGEST_MD5;
        char whole[DIGEST_HEX_SIZE], pieces[DIGEST_HEX_SIZE], file[DIGEST_HEX_SIZE];
        assert_int_equal(digest_type_named(str_of(vectors[i][0]), &type, &err), 0);
        assert_true(digest_type_of_length(strlen(vectors[i][1]), &guessed));
        assert_string_equal(digest_name(guessed), digest_name(type));

        assert_int_equal(digest_str(type, STR("abc"), whole, &err), 0);
        assert_string_equal(whole, vectors[i][1]);
        struct digest digest;
        assert_int_equal(digest_start(&digest, type, &err), 0);
        digest_add(&digest, STR("a"));
        digest_add(&digest, STR("bc"));
        digest_finish(&digest, pieces);
        assert_string_equal(pieces, whole);
        lseek(fd, 0, SEEK_SET);
        assert_int_equal(digest_fd(type, fd, file, &err), 0);
        assert_string_equal(file, whole);
    }
}

static void reports_failures(UNUSED void **state) {
    struct error err;
    enum digest_type type;
    char hex[DIGEST_HEX_SIZE];
    assert_int_equal(digest_type_named(STR("crc32"), &type, &err), -1);
    assert_mentions(err.text, "crc32");
    assert_false(digest_type_of_length(33, &type));
    assert_int_equal(digest_fd(DIGEST_MD5, -1, hex, &err), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_the_vectors),
        cmocka_unit_test(reports_failures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
