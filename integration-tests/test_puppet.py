"""puppet apply: each resource type is rehearsed, applied, and applied again."""

import stat
from pathlib import Path

import pytest

from harness.resources import sh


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
