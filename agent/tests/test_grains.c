#include "agent/grains.h"
#include "agent/grains/probe.h"
#include "agent/tests/node.h"

#include <sys/stat.h>
#include <unistd.h>

static struct probe probe_of(struct node *node) {
    return (struct probe){node->arena, node->folder, value_map(node->arena)};
}

static void assert_grains(struct node *node, const struct value *grains, const char *yaml) {
    const struct value *wanted = node_yaml(node, yaml);
    for (size_t i = 0; i < wanted->map.len; i++)
        assert_repr(node, value_find(grains, wanted->map.entries[i].key),
                    node_repr(node, wanted->map.entries[i].value));
}

static void distributions_get_salts_names(void **state) {
    static const char *const cases[][2] = {
        {"NAME=\"Debian GNU/Linux\"\r\nID=debian\r\nVERSION_ID=\"12\"\r\nVERSION_CODENAME=bookworm",
         "{os: Debian, osfinger: Debian-12, oscodename: bookworm, osarch: amd64}"},
        {"NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"22.04\"",
         "{os: Ubuntu, os_family: Debian, osfinger: Ubuntu-22.04, osrelease_info: [22, 4]}"},
        {"NAME='Rocky Linux'\nID=rocky\nVERSION=\"9.3 (Blue Onyx)\"\nVERSION_ID=9.3",
         "{os: Rocky, os_family: RedHat, osfinger: Rocky Linux-9, osmajorrelease: 9,"
         " oscodename: Blue Onyx, osarch: x86_64}"},
        {"NAME=\"CentOS Linux\"\nID=centos\nID_LIKE=\"rhel fedora\"\nVERSION_ID=7",
         "{os: CentOS, os_family: RedHat, osrelease: 7.9.2009, osfinger: CentOS Linux-7}"},
        {"NAME=\"Alpine Linux\"\nID=alpine\nVERSION_ID=3.19.1", "{os: Alpine, os_family: Alpine}"},
        {"", "{os: Linux, osrelease: ''}"},
    };
    node_write(*state, "etc/centos-release", "CentOS Linux release 7.9.2009 (Core)\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        node_write(*state, "etc/os-release", cases[i][0]);
        struct probe probe = probe_of(*state);
        probe_os(&probe, "x86_64");
        assert_grains(*state, probe.grains, cases[i][1]);
    }
}

static void hardware_comes_from_proc_and_sys(void **state) {
    node_write(*state, "proc/cpuinfo",
               "model\t: 1\nmodel name\t: Some CPU\nflags\t: a hypervisor\n");
    node_write(*state, "proc/meminfo", "MemTotal:  2098000 kB\nSwapTotal: 0 kB\n");
    node_write(*state, "sys/class/dmi/id/sys_vendor", "QEMU\n");
    node_write(*state, "sys/block/sda/device", "");
    node_write(*state, "sys/block/sda/queue/rotational", "0\n");
    node_write(*state, "sys/block/loop0/queue/rotational", "0\n");
    struct probe probe = probe_of(*state);
    probe_hardware(&probe);
    assert_grains(
        *state, probe.grains,
        "{cpu_model: Some CPU, mem_total: 2048, virtual: kvm, disks: [sda], ssds: [sda]}");
}

static void names_come_from_the_hosts_file(void **state) {
    node_write(*state, "etc/hosts",
               "127.0.0.1 localhost.localdomain web\n# 192.0.2.9 old.test web\n"
               "192.0.2.8 web2.test web2\n192.0.2.1\tweb.example.test WEB # ours\r\n"
               "2001:db8::1 web.example.test");
    node_write(*state, "etc/resolv.conf", "search a\nsearch b c\nnameserver ::1\ndomain d\n");
    node_write(*state, "proc/net/route",
               "Iface Destination\ne 00000000 0A00000A 3 0 0 0 00000000\n");
    struct probe probe = probe_of(*state);
    probe_network(&probe, "web");
    assert_grains(*state, probe.grains,
                  "{fqdn: web.example.test, host: web, domain: example.test, ip4_gw: 10.0.0.10,"
                  " fqdn_ip4: [192.0.2.1], fqdn_ip6: ['2001:db8::1']}");
    assert_grains(*state, value_get(probe.grains, "dns"),
                  "{search: [b, c], ip6_nameservers: ['::1'], ip4_nameservers: [], domain: d}");
}

static void the_file_and_then_the_setting_win(void **state) {
    struct node *node = *state;
    struct error err;
    node_write(node, "grains", "\xef\xbb\xbfos: Homemade\r\nrack: from-file\r\n");
    assert_grains(node, grains_collect(node->arena, node->conf, &err),
                  "{os: Homemade, rack: from-config, server_id: 130591105}");
}

static void a_bad_file_is_an_error_and_is_kept(void **state) {
    struct node *node = *state;
    node_write(node, "grains", "\n- a list\n");
    struct function_result result = node_call(node, "{fun: grains.setval, arg: [a, 1]}");
    assert_mentions(result.value->str.data, "/grains:2");
    assert_false(result.grains_changed);
    assert_string_equal(node_read(node, "grains"), "\n- a list\n");
}

static void edits_build_on_the_file(void **state) {
    static const struct {
        const char *fun, *arg, *file;
        int retcode;
    } steps[] = {
        {"set", "['a:b', 1]", "{a: {b: 1}}", 0},
        {"set", "['a:b:c', 2]", "{a: {b: 1}}", 1},
        {"set", "[a, 2]", "{a: {b: 1}}", 1},
        {"append", "['a:l', [x, y]]", "{a: {b: 1, l: [x, y]}}", 0},
        {"append", "['a:l', x]", "{a: {b: 1, l: [x, y]}}", 1},
        {"append", "['a:b', 2, true]", "{a: {b: [1, 2], l: [x, y]}}", 0},
        {"set", "['a:l:y', 3]", "{a: {b: [1, 2], l: [x, {y: 3}]}}", 0},
        {"remove", "['a:l', x]", "{a: {b: [1, 2], l: [{y: 3}]}}", 0},
        {"delkey", "['a:l', true]", "{a: {b: [1, 2]}}", 0},
        {"delval", "[a, false, true]", "{a: null}", 0},
        {"get_or_set_hash", "[a, 3, z]", "{a: zzz}", 0},
        {"get_or_set_hash", "[a]", "{a: zzz}", 0},
        {"setvals", "[{a: null, b: '1'}, true]", "{b: '1'}", 0},
    };
    struct node *node = *state;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct function_result result =
            node_call(node, arena_printf(node->arena, "{fun: grains.%s, arg: %s}", steps[i].fun,
                                         steps[i].arg));
        assert_int_equal(result.retcode, steps[i].retcode);
        assert_repr(node, node_yaml(node, node_read(node, "grains")),
                    node_repr(node, node_yaml(node, steps[i].file)));
    }
}

static void an_edit_keeps_a_link_and_a_mode_and_shows_in_its_job(void **state) {
    struct node *node = *state;
    node_write(node, "real", "");
    assert_return_code(chmod(node_path(node, "real"), 0640), 0);
    assert_return_code(symlink("real", node_path(node, "grains")), 0);
    struct function_result result =
        node_call(node, "{fun: [grains.setval, grains.get], arg: [[a, 1], [a]]}");
    assert_repr(node, value_get(result.value, "grains.get"), "1");
    assert_true(result.grains_changed);
    assert_null(value_get(node->grains, "a"));
    assert_string_equal(node_read(node, "real"), "a: 1\n");
    struct stat info;
    assert_return_code(stat(node_path(node, "real"), &info), 0);
    assert_int_equal(info.st_mode & 0777, 0640);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NODE_TEST(distributions_get_salts_names),
        NODE_TEST(hardware_comes_from_proc_and_sys),
        NODE_TEST(names_come_from_the_hosts_file),
        NODE_TEST(the_file_and_then_the_setting_win),
        NODE_TEST(a_bad_file_is_an_error_and_is_kept),
        NODE_TEST(edits_build_on_the_file),
        NODE_TEST(an_edit_keeps_a_link_and_a_mode_and_shows_in_its_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
