"""Execution functions, as salt-call runs them."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import is_running, run, until


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["cmd.run", "echo out; echo err >&2; echo"], "out\nerr"),
        (["cmd.run", "echo out", "rstrip=False"], "out\n"),
        (["cmd.run", "true"], ""),
        (["cmd.run", "[echo, 'a;', 1]"], "a; 1"),
        (["cmd.run", "echo 'a  b' | wc", "python_shell=False"], "a  b | wc"),
        (["cmd.run", "echo $A $PWD", "env=[{A: 1}]", "cwd=/dev"], "1 /dev"),
        (["cmd.run", "echo .$HOME", "clean_env=True", "shell=/bin/sh"], "."),
        (["cmd.run", "echo ${PATH%%:*}", "prepend_path=/first"], "/first"),
        (["cmd.run", "umask", "umask=027", "shell=/bin/sh"], "0027"),
        (["cmd.run", "cat", r"stdin=a\nb"], "a\nb"),
        (["cmd.run", "cat", r"stdin=a\nb", "stdin_raw_newlines=True"], r"a\nb"),
        (["cmd.run", "echo secret", "hide_output=True"], ""),
        (["cmd.run", r"printf 'caf\351'", "output_encoding=latin-1"], "café"),
        (["cmd.run", r"printf 'a\377'"], "a\ufffd"),
        (["cmd.run_stderr", "echo out; echo err >&2"], "err"),
        (["cmd.run_stdout", "echo err >&2", "redirect_stderr=True"], "err"),
        (["cmd.retcode", "exit 3", "ignore_retcode=True"], 3),
        (["cmd.retcode", "exit 3", "success_retcodes=[2, 3]"], 0),
        (["cmd.retcode", "echo fine; exit 3", "success_stdout=fine"], 0),
        (["cmd.which_bin", "[no-such-program, /bin/sh]"], "/bin/sh"),
        (["cmd.which", "no-such-program"], None),
        (["grains.get", "kernel"], "Linux"),
        (["grains.item", "id", "sanitize=True"], {"id": "MINION"}),
        (["saltutil.running"], []),
        (["key.finger"], ""),
    ],
)
def test_returns(local, args, expected):
    assert local.call(*args) == expected


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["cmd.rnu"], "'cmd.run'"),
        (["cmd.run"], "'cmd'"),
        (["cmd.run", "id", "runass=x"], "'runas'"),
        (["cmd.run", "id", "runas=no-such-user"], "no-such-user"),
        (["cmd.run", "id", "cwd=/no/such"], "/no/such"),
        (["cmd.run", "id", "cwd=relative"], "absolute"),
        (["cmd.run", "id", "timeout=soon"], "timeout"),
        (["cmd.run", "id", "shell=/no/such"], "/no/such"),
        (["cmd.run", "echo why; exit 1", "raise_err=True"], "why"),
    ],
)
def test_errors_name_the_cause(local, args, word):
    result = local.salt_call(*args)
    assert result.code != 0
    assert word in result.text


def test_timeout_ends_children_and_keeps_the_output(local):
    result = local.salt_call("cmd.run_all", "sleep 600 & echo $!; wait", "timeout=1")
    child, note = result.json["local"]["stdout"].splitlines()
    assert (result.code, note) == (1, "Timed out after 1 seconds")
    until(lambda: not is_running(int(child)))


def test_background_command_outlives_the_call(local):
    pid = local.call("cmd.run_bg", "[sleep, 600]")["pid"]
    assert is_running(pid)
    os.kill(pid, signal.SIGKILL)


def test_grain_edits_side_by_side_lose_nothing(local):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: local.call("grains.append", "seen", str(n)), range(24)))
    assert sorted(local.call("grains.get", "seen")) == list(range(24))


@pytest.mark.sandboxed
def test_runas_brings_groups_home_and_profile(local):
    run("useradd", "-m", "-G", "adm", "deploy").check()
    Path("/home/deploy/.profile").write_text("echo noise; export TOOL=found\n")
    command = "id -Gn; echo $USER $HOME $PWD $TOOL"
    output = local.call("cmd.run", command, "runas=deploy", "shell=/bin/sh")
    assert output == "deploy adm\ndeploy /home/deploy /home/deploy found"
    assert local.call("cmd.run", "id -gn", "runas=deploy", "group=adm") == "adm"
