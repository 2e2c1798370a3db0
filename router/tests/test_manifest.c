#include "base/rng.h"
#include "base/tests/unit.h"
#include "router/content/manifest.h"

static void add_file(struct buf *bytes, const char *path) {
    if (!bytes->len)
        pack_map(bytes, 0);
    manifest_add(bytes,
                 &(struct manifest_entry){{.path = path}, .mode = 0640, .blob = {{7}, 3, 0}});
}

static void entries_come_back_and_are_found(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf bytes = {0};
    add_file(&bytes, "a.sls");
    manifest_add(&bytes, &(struct manifest_entry){
                             .listed = {.path = "b", .link = "../c", .is_folder = true}});
    add_file(&bytes, "b/init.sls");
    struct manifest manifest;
    struct error err;
    assert_int_equal(manifest_read(arena, buf_str(&bytes), 9, &manifest, &err), 0);
    assert_int_equal(manifest.len, 3);
    assert_string_equal(manifest.entries[1].listed.link, "../c");
    const struct manifest_entry *file = &manifest.entries[manifest_seek(&manifest, "b/")];
    assert_string_equal(file->listed.path, "b/init.sls");
    assert_int_equal(file->mode, 0640);
    assert_memory_equal(&file->blob, (&(struct blob){{7}, 3, 9}), sizeof file->blob);
    assert_int_equal(manifest_seek(&manifest, "c"), 3);
}

static void paths_that_escape_or_are_out_of_order_are_refused(UNUSED void **state) {
    const char *pairs[][2] = {
        {"a", "b/../../c"}, {"/etc/x", "b"}, {"b", "a"}, {"a", "a"}, {"", "a"}};
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        CLEANUP(buf_free) struct buf bytes = {0};
        add_file(&bytes, pairs[i][0]);
        add_file(&bytes, pairs[i][1]);
        struct manifest manifest;
        struct error err;
        assert_int_equal(manifest_read(arena, buf_str(&bytes), 0, &manifest, &err), -1);
    }
}

static void whatever_survives_damage_can_still_be_searched(UNUSED void **state) {
    struct rng rng = {1};
    size_t survivors = 0;
    for (int turn = 0; turn < 5000; turn++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        CLEANUP(buf_free) struct buf bytes = {0};
        for (int i = 0; i < 4; i++)
            add_file(&bytes, arena_printf(arena, "folder/%d", i));
        bytes.data[rng_below(&rng, bytes.len)] = (char)rng_next(&rng);
        bytes.len -= turn % 2 ? rng_below(&rng, bytes.len) : 0;
        struct manifest manifest;
        struct error err;
        if (manifest_read(arena, buf_str(&bytes), 0, &manifest, &err) < 0)
            continue;
        survivors++;
        for (size_t i = 0; i < manifest.len; i++)
            assert_int_equal(manifest_seek(&manifest, manifest.entries[i].listed.path), i);
    }
    assert_in_range(survivors, 1, 4999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_come_back_and_are_found),
        cmocka_unit_test(paths_that_escape_or_are_out_of_order_are_refused),
        cmocka_unit_test(whatever_survives_damage_can_still_be_searched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
