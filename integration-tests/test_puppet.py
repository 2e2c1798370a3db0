"""puppet apply: each resource type is rehearsed, applied, and applied again."""

import stat
from pathlib import Path

import pytest

from harness.resources import sh
from test_pkg_states import REPO, make_apt_repository


@pytest.fixture
def puppet(local, tmp_path):
    def apply(code, *options):
        return local.run("puppet", "apply", "-t", *options, stdin=f"$d = '{tmp_path}' {code}")

    return apply


def converge(puppet, code):
    rehearsal = puppet(code, "--noop").check()
    assert rehearsal.stdout.count("Notice") > 1
    runs = [puppet(code) for _ in range(2)]
    assert [run.code for run in runs] == [2, 0], runs


def test_files_keep_their_exact_content(puppet, tmp_path):
    contents = ["", "a", "a\n\n", "a\r\n", "\n", "é __slot__:salt:test.ping()"]
    files = "".join(f'"$d/{n}": content => "{text}";' for n, text in enumerate(contents))
    converge(puppet, "file {" + files.replace("\r", "\\r") + "}")
    assert [(tmp_path / str(n)).read_bytes().decode() for n in range(6)] == contents


def test_purging_spares_what_is_managed_and_follows_no_link(puppet, tmp_path):
    sh(f"cd {tmp_path}; mkdir -p t/deep t/stray out; touch t/x t/deep/y t/x.keep out/z")
    (tmp_path / "t/link").symlink_to(tmp_path / "out")
    converge(
        puppet,
        """file { "$d/t": ensure => directory, recurse => true, purge => true, force => true,
                          ignore => '*.keep', mode => 'u=rwX,go=' }
           file { "$d/t/deep/kept": ensure => file }""",
    )
    assert sh(f"cd {tmp_path}; find . -type f | sort").split() == [
        *("./out/z", "./t/deep/kept", "./t/x.keep")
    ]
    assert stat.S_IMODE((tmp_path / "t").stat().st_mode) == 0o700


def test_a_failed_validation_leaves_the_file(puppet, tmp_path):
    code = """file { "$d/f": content => '%s', validate_cmd => "grep -q 'good' %%" }"""
    converge(puppet, code % "good")
    assert puppet(code % "bad").code == 4
    assert (tmp_path / "f").read_text() == "good"


def test_fragments_and_a_refresh_across_classes(puppet, tmp_path):
    converge(
        puppet,
        """class conf {
             concat { "$d/all": order => numeric, ensure_newline => true }
             concat::fragment { default: target => "$d/all";
                                b: content => 'ten'; a: content => 'nine', order => 9 }
           }
           class daemon { exec { "/bin/cp $d/all $d/seen": refreshonly => true } }
           class outer { contain daemon }
           include outer, conf
           Class[conf] ~> anchor { between: } ~> Class[outer]""",
    )
    assert (tmp_path / "seen").read_text() == "nine\nten\n"


def test_noop_on_a_class_and_sensitive_values(puppet, tmp_path):
    result = puppet(
        """class held { file { "$d/held": ensure => file } }
           class { held: noop => true }
           notify { n: message => Sensitive('hush') }
           exec { e: command => Sensitive('/bin/echo hush; false') }"""
    )
    assert result.code == 6
    assert "hush" not in result.text
    assert not (tmp_path / "held").exists()


def test_ruby_is_refused_before_anything_changes(puppet, tmp_path):
    for name in ("type/widget.rb", "functions/m/magic.rb"):
        (tmp_path / "m/lib/puppet" / name).parent.mkdir(parents=True)
        (tmp_path / "m/lib/puppet" / name).touch()
    for use, named in [("widget { a: }", "type widget"), ("m::magic()", "function m::magic")]:
        result = puppet(f'file {{ "$d/f": ensure => file }}\n{use}', f"--modulepath={tmp_path}")
        assert result.code == 1
        assert f":2: the {'resource ' * ('type' in named)}{named} is written in Ruby" in result.text
    assert not (tmp_path / "f").exists()


@pytest.mark.sandboxed
def test_accounts_hosts_keys_and_cron(puppet, tmp_path):
    key = sh(f"cd {tmp_path}; ssh-keygen -q -t ed25519 -N '' -f key; cut -d' ' -f2 key.pub")
    sh("printf '# Puppet Name: job\\nA=1\\n1 * * * * old\\n2 * * * * other\\n' | crontab -")
    code = """
        group { crew: ensure => %s }
        user { ann: ensure => %s, gid => crew, managehome => true, comment => 'Ann,1' }
        host { db: ensure => %s, ip => '10.0.0.9', host_aliases => [db1] }
        cron { job: ensure => %s, command => new, minute => [0, 30], environment => 'B=2' }"""
    keys = f"ssh_authorized_key {{ laptop: user => ann, type => ssh-ed25519, key => '{key}' }}"
    converge(puppet, code % (("present",) * 4) + keys)
    assert Path("/home/ann/.ssh/authorized_keys").read_text() == f"ssh-ed25519 {key} laptop\n"
    assert sh("getent hosts db1").split() == ["10.0.0.9", "db", "db1"]
    assert sh("crontab -l") == "# Puppet Name: job\nB=2\n0,30 * * * * new\n2 * * * * other"
    converge(puppet, code % (("absent",) * 4))
    assert (
        sh("crontab -l; grep -h -e crew -e db1 /etc/group /etc/hosts || true") == "2 * * * * other"
    )


def test_nothing_is_replaced_unless_the_manifest_says_so(puppet, tmp_path):
    sh(f"cd {tmp_path}; mkdir a b real t; touch a/f b/f c real/x; ln -s c link; ln -s real way")
    sh(f"cd {tmp_path}; echo data | tee t/kept real/kept")
    converge(
        puppet,
        """file {
             "$d/a": ensure => present, content => new, force => true;
             "$d/b": ensure => file, content => new, force => true, replace => false;
             "$d/c": ensure => directory, replace => false;
             "$d/link": ensure => present, content => new;
             "$d/way": ensure => directory, links => follow, recurse => true, purge => true;
             "$d/t": ensure => directory, recurse => true, purge => true;
             ["$d/way/kept", "$d//t/./kept"]: ensure => file, noop => 'false' }""",
    )
    assert sh(f"cd {tmp_path}; find . ! -type d -printf '%P:%y:%s\\n' | sort").split() == [
        *("a/f:f:0", "b/f:f:0", "c:f:0", "link:l:1", "real/kept:f:5", "t/kept:f:5", "way:l:4")
    ]


def test_a_guard_whose_program_is_missing_is_a_failure(puppet, tmp_path):
    result = puppet("""exec { "touch $d/ran": path => '/bin', unless => 'no-such-program x' }""")
    assert (result.code, (tmp_path / "ran").exists()) == (4, False)
    assert "there is no program no-such-program" in result.text


def test_a_service_with_its_own_commands(puppet, tmp_path):
    code = """file { "$d/conf": content => '%s' }
              ~> service { s: ensure => %s, status => "test -e $d/up",
                   start => "touch $d/up; echo start >>$d/log",
                   stop => "rm $d/up; echo stop >>$d/log" }"""
    for step in [("a", "running"), ("b", "running"), ("c", "stopped")]:
        converge(puppet, code % step)
    assert (tmp_path / "log").read_text().split() == ["start", "stop", "start", "stop"]


def test_a_ruby_fact_is_never_silently_undef(puppet, tmp_path):
    (tmp_path / "m/lib/facter").mkdir(parents=True)
    (tmp_path / "m/lib/facter/f.rb").write_text("Facter.add(:shade)\nFacter.add('root_home')")
    modules = f"--modulepath={tmp_path}"
    for read in [
        *("$shade", "$::shade", "$facts['shade']", "fact('shade.a')", "$facts.dig(shade)"),
        *("getvar('facts.shade')", "inline_template('<%= @shade %>')"),
    ]:
        assert "the fact shade is written in Ruby" in puppet(f"notice({read})", modules).text
    assert "[/root]" in puppet("notice(\"[$root_home${facts['other']}]\")", modules).check().stdout


def test_hiera(puppet, tmp_path):
    files = {
        "hiera.yaml": """{version: 5, hierarchy: [
            {name: a, path: "%{up}/secret.yaml"}, {name: b, datadir: "data/%{up}", glob: "s*"},
            {name: c, path: "%{facts.kernel}.yaml"}, {name: d, glob: "common/*.yaml"}]}""",
        "secret.yaml": "one: leaked",
        "data/Linux.yaml": "\ufeffone: near\r\nlist: [a]\r\ntree: {x: {y: 1}}\r\n",
        "data/common/a.yaml": """{one: far, list: [b, a], tree: {x: {z: "%{lookup('one')}"}},
            c::p: "%{alias('list')}", lookup_options: {list: {merge: unique}}}""",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    result = puppet(
        """$up = '..' class c (Array $p) { notice($p, lookup(one), lookup(tree, Hash, deep)) }
           include c""",
        f"--hiera_config={tmp_path}/hiera.yaml",
    )
    assert "[a, b] near {x => {z => near, y => 1}}" in result.check().stdout


@pytest.mark.sandboxed
def test_entries_are_known_by_name_and_their_neighbours_stay(puppet, tmp_path):
    sh(f"cd {tmp_path}; for n in a b c; do ssh-keygen -q -t ed25519 -N '' -C $n -f $n; done")
    sh(f"cd {tmp_path}; cat a.pub b.pub >keys")
    key = sh(f"cut -d' ' -f2 {tmp_path}/c.pub")
    named, hosts = "# Puppet Name: ", "127.0.0.1 localhost\n10.0.0.4 other shared\n"
    Path("/etc/hosts").write_text(hosts + "10.0.0.1 one old # why\n10.0.0.2 two alias\n")
    table = f"{named}a\nA=1\n1 2 * * * old\n{named}b\n  3 * * * * b\n9 * * * * mine\n4 * * * * c"
    sh(f"echo '{table}' | crontab -")
    converge(
        puppet,
        """cron { a: hour => 3, weekday => 'Monday'; b: ensure => absent;
                  c: minute => 4, command => c }
           host { one: host_aliases => [shared]; two: ensure => absent;
                  six: ip => '::1', host_aliases => localhost }
           user { ann: ensure => present, expiry => absent }
           ssh_authorized_key { default: user => root, target => "$d/keys";
             a: type => ssh-ed25519, key => 'KEY'; b: ensure => absent }""".replace("KEY", key),
    )
    assert (
        sh("crontab -l") == f"{named}a\nA=1\n1 3 * * 1 old\n9 * * * * mine\n{named}c\n4 * * * * c"
    )
    assert sh("cat /etc/hosts") == hosts + "10.0.0.1\tone\tshared\t# why\n::1\tsix\tlocalhost"
    assert (tmp_path / "keys").read_text() == f"ssh-ed25519 {key} a\n"


@pytest.mark.slow
@pytest.mark.sandboxed
def test_packages(puppet):
    REPO.mkdir()
    make_apt_repository()
    sh("apt-get -qq update")
    code = "package { tb: ensure => '%s', install_options => ['--no-install-recommends'] }"
    for ensure, version in [("1.0-1", "1.0"), ("latest", "2.0"), ("purged", "")]:
        converge(puppet, code % ensure)
        assert sh("cat /etc/tb.conf || true") == version
    assert puppet("package { tb: install_options => '--odd' }").code == 1
