#include "base/file.h"
#include "base/tests/unit.h"
#include "conf/yaml.h"
#include "render/roots.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char top[] = "/tmp/mangrove-roots-XXXXXX";
static struct arena *arena;
static struct error err;
static struct files *files;

static const char *at(const char *path) {
    return arena_printf(arena, "%s/%s", top, path);
}

static void put(const char *path, const char *text) {
    assert_int_equal(file_make_parents(at(path), 0755, &err), 0);
    assert_int_equal(file_replace(at(path), str_of(text), 0640, &err), 0);
}

static int set_up(UNUSED void **state) {
    arena = arena_new();
    assert_non_null(mkdtemp(top));
    put("one/a", "first");
    put("one/sub/b", "abc");
    put("one/a.swp", "ignored");
    put("two/a", "second");
    put("two/c", "only");
    put("envs/qa/d", "qa");
    put("one-secret/key", "secret");
    assert_int_equal(mkdir(at("one/empty"), 0755) | mkfifo(at("one/fifo"), 0600), 0);
    assert_int_equal(symlink("sub/b", at("one/near")) | symlink("../two/c", at("one/across")) |
                         symlink("../one-secret/key", at("one/out")) |
                         symlink("../one-secret", at("one/outdir")) |
                         symlink("..", at("one/sub/up")) | symlink("loop", at("one/loop")),
                     0);
    const char *yaml =
        arena_printf(arena, "{roots: {base: [%s, %s], __env__: [%s]}, file_ignore_glob: ['*.swp']}",
                     at("one"), at("two/"), at("envs/__env__"));
    const struct value *settings = yaml_load(arena, str_of(yaml), NULL, NULL, &err);
    files = roots_new(arena, value_get(settings, "roots"), settings, &err);
    return files ? 0 : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *where) {
    return remove(path);
}

static int tear_down(UNUSED void **state) {
    arena_free(arena);
    return nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* The content, or "absent". */
static const char *content(const char *env, struct str path) {
    CLEANUP(buf_free) struct buf text = {0};
    int found = files_read(files, env, path, &text, &err);
    assert_true(found >= 0);
    return found ? arena_str(arena, buf_str(&text)).data : "absent";
}

static const char *listing(const char *folder) {
    struct files_list list = {0};
    assert_int_equal(files_list(files, arena, "base", str_of(folder), &list, &err), 0);
    const char *text = "";
    for (size_t i = 0; i < list.len; i++)
        text = arena_printf(arena, "%s %s%s%s%s", text, list.items[i].path,
                            list.items[i].is_folder ? "/" : "", list.items[i].is_empty ? "()" : "",
                            list.items[i].link ? "@" : "");
    return text;
}

static void the_first_root_wins(UNUSED void **state) {
    assert_string_equal(content("base", STR("a")), "first");
    assert_string_equal(content("base", STR("c")), "only");
    assert_string_equal(content("base", STR("./sub//../sub/b")), "abc");
    assert_string_equal(content("qa", STR("d")), "qa");
}

static void links_are_followed_within_the_roots(UNUSED void **state) {
    assert_string_equal(content("base", STR("near")), "abc");
    assert_string_equal(content("base", STR("across")), "only");
}

static void nothing_else_is_served(UNUSED void **state) {
    const struct str paths[] = {STR("../one-secret/key"),
                                STR("sub/../../one-secret/key"),
                                str_of(at("one/a")),
                                STR("a\0b"),
                                STR("out"),
                                STR("outdir/key"),
                                STR("fifo"),
                                STR("sub"),
                                STR(""),
                                STR("loop"),
                                STR("a/b"),
                                STR("a.swp")};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_string_equal(content("base", paths[i]), "absent");
    assert_string_equal(content("../one-secret", STR("key")), "absent");
    assert_string_equal(content("..", STR("one-secret/key")), "absent");
    assert_string_equal(listing("outdir"), "");
    assert_string_equal(listing(".."), "");
}

static void a_listing_is_sorted_and_ends_at_loops(UNUSED void **state) {
    assert_string_equal(listing(""), " a across@ c empty/() near@ sub/ sub/b sub/up/@");
}

static void info_has_size_mode_and_digest(UNUSED void **state) {
    struct files_info info;
    assert_int_equal(files_info(files, "base", STR("sub/b"), &info, &err), 1);
    assert_int_equal(info.size, 3);
    assert_int_equal(info.mode, 0640);
    assert_memory_equal(info.sha256, "\xba\x78\x16\xbf\x8f\x01\xcf\xea", 8);
}

static void urls_may_name_an_environment(UNUSED void **state) {
    struct str path;
    const char *env = "base";
    assert_false(files_parse_url(arena, STR("/etc/motd"), &path, &env));
    assert_true(files_parse_url(arena, STR("salt://a/b?saltenv=dev"), &path, &env));
    assert_str_is(path, "a/b");
    assert_string_equal(env, "dev");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_root_wins),
        cmocka_unit_test(links_are_followed_within_the_roots),
        cmocka_unit_test(nothing_else_is_served),
        cmocka_unit_test(a_listing_is_sorted_and_ends_at_loops),
        cmocka_unit_test(info_has_size_mode_and_digest),
        cmocka_unit_test(urls_may_name_an_environment),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
