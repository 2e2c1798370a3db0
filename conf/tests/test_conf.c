/* Loading config files from a scratch folder. */
#include "base/tests/unit.h"

#include "base/file.h"
#include "base/json.h"
#include "base/tests/samples.h"
#include "conf/conf.h"

#define EIGHT "AB:01:02:03:04:05:06:07"
#define FINGER EIGHT ":" EIGHT ":" EIGHT ":" EIGHT

static void put(const char *folder, const char *name, const char *text) {
    struct error err;
    CLEANUP(freep) char *path = xasprintf("%s/%s", folder, name);
    assert_int_equal(file_make_parents(path, 0700, &err), 0);
    assert_int_equal(file_replace(path, str_of(text), 0600, &err), 0);
}

static struct conf *load(enum conf_kind kind, const char *folder) {
    struct error err;
    struct conf *conf = conf_load(kind, folder, &err);
    if (!conf)
        fail_msg("%s", err.text);
    return conf;
}

static void paths_lie_below_root_dir_once(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    const char *folder = sample_folder(arena);
    put(folder, "master",
        "id: 7\nroot_dir: /r/\ncachedir: /r/c\nlog_file: log\ntimeout: 0.25\nkeep_jobs: "
        "0.5\nnodegroups:\n");
    CLEANUP(conf_freep) struct conf *first = load(CONF_MASTER, folder);
    CLEANUP(conf_freep)
    struct conf *conf = conf_from_settings(CONF_MASTER, folder, first->settings, &err);
    assert_string_equal(conf->id, "7");
    assert_string_equal(conf->pki_dir, "/r/etc/salt/pki/master");
    assert_string_equal(conf->cachedir, "/r/c");
    assert_string_equal(conf->log_file, "/r/log");
    assert_true(conf->timeout_ms == 250 && conf->keep_jobs_seconds == 1800 &&
                conf->ret_port == 4506);
    assert_true(conf->parent_count == 0 && value_is(conf->nodegroups, VALUE_MAP));
}

static void parents_take_every_form(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *folder = sample_folder(arena);
    put(folder, "minion",
        "master: [a, 'a:9', 'b:1', '::1', '[fd00::1]:2']\nmaster_port: '9'\nappend_domain: "
        "test\nprocess_count_max: -1\n");
    put(folder, "minion_id", "\xef\xbb\xbfweb\r\n");
    CLEANUP(conf_freep) struct conf *conf = load(CONF_MINION, folder);
    static const struct conf_parent expected[] = {{"a", 9}, {"b", 1}, {"::1", 9}, {"fd00::1", 2}};
    assert_int_equal(conf->parent_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(conf->parents[i].host, expected[i].host);
        assert_int_equal(conf->parents[i].port, expected[i].port);
    }
    assert_string_equal(conf->id, "web.test");
    assert_int_equal(conf->process_count_max, 128);
}

static void a_relay_borrows_from_the_minion_file(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *folder = sample_folder(arena);
    put(folder, "master", "{\"syndic_master\": \"top\"}");
    put(folder, "minion.d/id.conf", "id: eu1\nsyndic_finger: " FINGER "\ndisable_modules: [cmd]\n");
    CLEANUP(conf_freep) struct conf *conf = load(CONF_MASTER, folder);
    assert_string_equal(conf->id, "eu1");
    assert_int_equal(conf->master_finger.len, 1);
    assert_mentions(conf->master_finger.items[0], "ab:01");
}

static void includes_merge_and_then_override(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    const char *folder = arena_printf(arena, "%s/odd[1]", sample_folder(arena));
    put(folder, "minion", "id: a\ngrains: {lost: 1}\ninclude: extra\n");
    put(folder, "minion.d/1.conf", "id: b\ngrains: {roles: [x], site: 1}\n");
    put(folder, "minion.d/2.conf", "grains: {roles: [x, y]}\n");
    put(folder, "extra", "id: c\n");
    CLEANUP(conf_freep) struct conf *conf = load(CONF_MINION, folder);
    json_add(&out, conf->grains, NULL);
    assert_string_equal(buf_text(&out), "{\"roles\": [\"x\", \"y\"], \"site\": 1}");
    assert_string_equal(conf->id, "c");
}

static void errors_name_file_line_and_key(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"\nret_port: 70000", "x.conf:2: ret_port: expected a whole number from 1 to 65535"},
        {"auto_accept: maybe", "x.conf:1: auto_accept:"},
        {"heartbeat_interval: .nan", "x.conf:1: heartbeat_interval:"},
        {"trusted_masters: [ab]", "x.conf:1: trusted_masters:"},
        {"trusted_masters: ['']", "x.conf:1: trusted_masters:"},
        {"syndic_master: 'a:0'", "x.conf:1: syndic_master:"},
        {"relay_scopes: {eu: }", "x.conf:1: relay_scopes: eu:"},
        {"ext_pillar: [git]", "x.conf:1: ext_pillar:"},
        {"ext_pillar: [vault: a]", "x.conf:1: ext_pillar: item 1:"},
        {"fileserver_backend: [roots, s3fs]", "x.conf:1: fileserver_backend:"},
        {"gitfs_remotes: [/a: [rot: b]]", "gitfs_remotes: remote 1: the option 'rot'"},
        {"gitfs_remotes: [/a: [update_interval: 0]]", "remote 1: update_interval:"},
        {"open_mode: True", "x.conf:1: open_mode:"},
        {"- a", "x.conf:1: expected"},
        {"include: '*.conf'", "include each other"},
        {"include: ..", "Is a directory"},
    };
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    const char *folder = sample_folder(arena);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put(folder, "master.d/x.conf", cases[i][0]);
        assert_null(conf_load(CONF_MASTER, folder, &err));
        assert_mentions(err.text, cases[i][1]);
    }
}

static void an_unknown_key_warns_once_and_stays(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    const char *folder = sample_folder(arena), *log = arena_printf(arena, "%s/log", folder);
    put(folder, "master", "id: a\nworker_threads: 9\nauto_acept: 1\n");
    put(folder, "master.d/x.conf", "auto_acept: 2\nfileserver_backend: [roots]\n");
    assert_int_equal(log_to_file(log, LOG_LEVEL_WARNING, &err), 0);
    CLEANUP(conf_freep) struct conf *conf = load(CONF_MASTER, folder);
    assert_int_equal(value_get_int(conf->settings, "auto_acept", 0), 2);
    assert_int_equal(file_read(log, 4096, &out, &err), 0);
    assert_mentions(buf_text(&out), "master:3: 'auto_acept'");
    assert_true(str_ends_with(buf_str(&out), STR("'auto_accept'\n")));
    assert_int_equal(str_find(buf_str(&out), STR("\n")), out.len - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_lie_below_root_dir_once),
        cmocka_unit_test(parents_take_every_form),
        cmocka_unit_test(a_relay_borrows_from_the_minion_file),
        cmocka_unit_test(includes_merge_and_then_override),
        cmocka_unit_test(errors_name_file_line_and_key),
        cmocka_unit_test(an_unknown_key_warns_once_and_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
