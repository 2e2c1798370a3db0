"""The commands as an operator types them: options, output and exit codes."""

import json
import re
import signal
import subprocess

import pytest

from harness import BIN, Fleet, run, until

COMMANDS = [
    "exec",
    "call",
    "key",
    "run",
    "master",
    "syndic",
    "minion",
    "topology",
    "trace",
    "rotate-key",
]
AGENTS = ["db1", "hq1", "web1"]


def grow_tree(fleet, **settings):
    """top has hq1 and relay eu; eu has db1 and relay rack; rack has web1."""
    top = fleet.master("top", **settings)
    eu = fleet.master("eu", top)
    fleet.agent("web1", fleet.master("rack", eu), grains={"role": "web", "a:b": {"c": "d"}})
    fleet.agent("db1", eu, grains={"role": "db"})
    fleet.agent("hq1", top)
    fleet.ready(top)
    return top


def node(fleet, name):
    return next(node for node in fleet.nodes if node.name == name)


@pytest.fixture(scope="module")
def top():
    """A healthy tree, for tests that leave it so."""
    with Fleet() as fleet:
        yield grow_tree(fleet, nodegroups={"data": "G@role:db"})


def spawn(master, *args):
    # Tests that a shell has put in the background would pass SIGINT on as ignored.
    argv = ["env", "--default-signal=INT", *master.argv("salt", *args)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def gated(folder):
    """A command that leaves a mark, then waits for the file `go`."""
    return f"echo x >>{folder}/marks; until [ -e {folder}/go ]; do sleep 0.02; done; echo done"


def jid_in(text):
    return re.findall(r"\b\d{20}\b", text)[0]


# Every command


@pytest.mark.parametrize("command", COMMANDS)
def test_help_version_and_usage_errors(command):
    usage = run(BIN / "mangrove", command, "--help").check().stdout
    assert usage.startswith(f"Usage: mangrove {command} ")
    assert "--config-dir" in usage
    assert max(map(len, usage.splitlines())) <= 80
    assert re.search(r"\d+\.\d+", run(BIN / "mangrove", command, "--version").check().stdout)
    wrong = run(BIN / "mangrove", command, "--no-such-thing")
    assert (wrong.code, wrong.stdout) == (64, "")
    assert "--no-such-thing" in wrong.stderr
    assert f"\n  {command} " in run(BIN / "mangrove", "--help").check().stdout


# salt-call


def test_call_takes_its_config_from_the_environment(local):
    for argv in ([BIN / "salt-call"], [BIN / "mangrove", "salt-call"], [BIN / "mangrove", "call"]):
        result = run(*argv, "grains.get", "id", env={"SALT_CONFIG_DIR": str(local.folder)})
        assert result.check().stdout == "local:\n    solo\n"
    assert local.call("--id", "other", "grains.get", "id") == "other"
    assert local.call("-g")["id"] == "solo"


def test_call_exit_codes(local):
    assert local.salt_call("cmd.run", "exit 9").code == 1
    assert local.salt_call("--retcode-passthrough", "cmd.run", "exit 9").code == 9
    assert local.salt_call("test.echo").code == 1
    unknown = local.salt_call("test.pign")
    assert (unknown.code, unknown.stdout) == (255, "")
    assert "test.ping" in unknown.stderr
    assert local.salt_call().code == 64


def test_call_shows_manuals(local):
    text = local.run("salt-call", "-d", "test.p").check().stdout
    assert "test.ping:\n" in text
    assert "test.echo:" not in text


def test_results_go_to_a_file(local):
    path = local.folder / "results"
    for word, *more in (["old"], ["new"], ["more", "--out-file-append"]):
        result = local.run("salt-call", "test.echo", word, "--out=txt", "--out-file", path, *more)
        assert result.check().stdout == ""
    assert path.read_text() == "local: new\nlocal: more\n"
    full = local.run("salt-call", "test.ping", "--out-file=/dev/full")
    assert full.code == 1
    assert "No space" in full.stderr


def test_colour_is_ours_alone(local):
    shout = ["cmd.run", r"printf 'a\033[2Jb'"]
    assert local.run("salt-call", *shout).stdout == "local:\n    a\\x1b[2Jb\n"
    coloured = local.run("salt-call", "--force-color", *shout).stdout
    assert "\033[0;32m" in coloured
    assert "\033[2J" not in coloured


# salt


@pytest.mark.parametrize(
    ("target", "names"),
    [
        (["*"], AGENTS),
        (["-L", "web1, hq1"], ["hq1", "web1"]),
        (["-E", "(db|hq)1$"], ["db1", "hq1"]),
        (["-G", "role:w*"], ["web1"]),
        (["-G", "--delimiter=|", "a:b|c|d"], ["web1"]),
        (["-P", "role:(db|web)"], ["db1", "web1"]),
        (["-N", "data"], ["db1"]),
        (["--relay", "eu"], ["db1", "web1"]),
        (["-C", "R@eu and not R@rack"], ["db1"]),
    ],
)
def test_targets(top, target, names):
    assert list(top.returns(*target, "test.ping")) == names
    assert top.returns(*target, "--preview-target") == names


def test_no_match_exits_2_in_every_mode(top):
    for mode in ([], ["--static"], ["--async"], ["-b", "1"], ["--preview-target"]):
        result = top.run("salt", "nobody", "test.ping", *mode)
        assert (result.code, result.stdout) == (2, ""), mode


def test_an_unknown_name_in_a_list_fails_the_command(top):
    result = top.salt("-L", "hq1,typo", "test.ping")
    assert (result.code, result.json) == (1, {"hq1": True})
    assert "typo" in result.stderr
    assert top.salt("-L", "hq1,hq1", "test.ping").code == 0


def test_several_functions_and_untyped_keywords(top):
    both = {"test.ping": True, "test.echo": "a,b"}
    assert top.returns("hq1", "test.ping,test.echo", ",", "a,b") == {"hq1": both}
    assert top.returns("hq1", "--args-separator=+", "test.ping,test.echo", "+a,b") == {"hq1": both}
    assert top.salt("hq1", "test.ping,test.echo", "a").code == 42
    assert top.returns("hq1", "test.echo", "text=010", "--no-parse=text") == {"hq1": "010"}


def test_failure_fails_every_mode(top):
    for mode, code in (([], 1), (["--static"], 1), (["--out=quiet"], 1), (["-b", "50%"], 3)):
        assert top.run("salt", "*", "cmd.run", "exit 3", *mode).code == code, mode


def test_manuals_are_merged(top):
    text = top.run("salt", "-d", "*", "test.ping").check().stdout
    assert text.startswith("test.ping:\n")
    assert text.count("test.ping:") == 1


def test_results_stream(top, tmp_path):
    (tmp_path / "first").mkdir()
    script = f"rmdir {tmp_path}/first 2>/dev/null && echo early || ({gated(tmp_path)})"
    with spawn(top, "-L", "web1,db1", "cmd.run", script, "--out=txt") as salt:
        assert salt.stdout.readline().endswith(": early\n")
        (tmp_path / "go").touch()
        assert salt.stdout.read().endswith(": done\n")
        assert salt.wait() == 0


def test_a_large_result_arrives_whole(top):
    numbers = "\n".join(map(str, range(1, 1_000_001)))
    assert top.returns("web1", "cmd.run", "seq 1000000") == {"web1": numbers}


def test_a_silent_agent_is_named(fleet):
    top = grow_tree(fleet)
    node(fleet, "rack").kill()
    ping = ["salt", "-t", "1", "*", "test.ping"]
    result = top.run(*ping, "--summary", "-v")
    assert result.code == 1
    assert re.search(r"web1:\n    Minion did not return.*rack", result.stdout)
    assert "returned: 2\n" in result.stdout
    assert "not responding: web1\n" in result.stdout
    hidden = top.run(*ping, "--hide-timeout")
    assert hidden.code == 1
    assert "web1" not in hidden.stdout
    assert "[Not delivered]" in top.salt("-t", "1", "web1", "cmd.run", "true").json["web1"]
    assert top.runner("manage.status", "timeout=1") == {"up": ["db1", "hq1"], "down": ["web1"]}
    assert top.runner("manage.versions", "timeout=1")["Minion offline"] == {"web1": False}

    drawn = top.run("mangrove topology", "--state=down").check().stdout
    assert re.search(r"eu/ +degraded", drawn)
    assert re.search(r"web1 +down", drawn)
    assert "db1" not in drawn
    trace = top.run("mangrove trace", "-t", "1", "web1")
    assert trace.code == 1
    assert "stops at rack/" in trace.stderr


def test_ctrl_c_stops_a_batch(top, tmp_path):
    with spawn(top, "-b", "1", "*", "cmd.run", gated(tmp_path)) as salt:
        until((tmp_path / "marks").exists)
        salt.send_signal(signal.SIGINT)
        _, advice = salt.communicate()
    assert salt.returncode == 1
    assert "jobs.lookup_jid" in advice
    (tmp_path / "go").touch()
    assert list(until(lambda: top.lookup(jid_in(advice))).values()) == ["done"]
    fates = top.runner("jobs.lookup_jid", jid_in(advice), "missing=True", "returned=False")
    assert ["[Not delivered]" in fate for fate in fates.values()] == [True, True]
    assert (tmp_path / "marks").read_text() == "x\n"


def test_salt_outlives_a_restart_of_its_master(fleet, tmp_path):
    top = grow_tree(fleet)
    (tmp_path / "first").mkdir()
    script = f"rmdir {tmp_path}/first 2>/dev/null && echo early || ({gated(tmp_path)})"
    with spawn(top, "-L", "web1,db1", "cmd.run", script, "--out=txt") as salt:
        assert salt.stdout.readline().endswith(": early\n")
        until((tmp_path / "marks").exists)
        top.kill()
        top.start()
        (tmp_path / "go").touch()
        assert re.fullmatch(r"\w+: done\n", salt.stdout.read())
        assert salt.wait() == 0


def test_salt_names_who_is_left_when_its_master_stays_away(fleet, tmp_path):
    top = grow_tree(fleet)
    with spawn(top, "-t", "2", "hq1", "cmd.run", gated(tmp_path)) as salt:
        until((tmp_path / "marks").exists)
        top.kill()
        shown, advice = salt.communicate()
    assert salt.returncode == 1
    assert "hq1:\n    Minion did not return. [Pending]" in shown
    assert f"jobs.lookup_jid {jid_in(shown)}" in advice


# salt-run


def test_a_job_is_watched_and_looked_up(top, tmp_path):
    jid = top.submit("db1", "cmd.run", gated(tmp_path), "cwd=/")
    until((tmp_path / "marks").exists)
    assert [list(entry) for entry in top.runner("jobs.active")[jid]["Running"]] == [["db1"]]
    assert top.runner("jobs.exit_success", jid) == {"db1": False}
    (tmp_path / "go").touch()
    assert until(lambda: top.lookup(jid)) == {"db1": "done"}
    assert jid not in top.runner("jobs.active")
    assert top.runner("jobs.exit_success", jid) == {"db1": True}

    job = top.runner("jobs.print_job", jid)[jid]
    assert top.runner("jobs.list_job", jid) == {**job, "jid": jid}
    assert job["Arguments"] == [gated(tmp_path), {"cwd": "/", "__kwarg__": True}]
    assert job["Result"] == {"db1": {"return": "done", "retcode": 0, "success": True}}
    since = f"start_time={job['StartTime']}"
    assert list(top.runner("jobs.list_jobs", "search_target=db*", since)) == [jid]
    assert top.runner("jobs.list_jobs", "search_function=test.*", since) == {}


def test_runners_refuse_mistakes(top):
    for args, word in (
        (["jobs.lookup_id"], "jobs.lookup_jid"),
        (["jobs.lookup_jid"], "jid"),
        (["jobs.lookup_jid", "12"], "no job id"),
        (["jobs.list_jobs", "start_time=soon"], "soon"),
    ):
        result = top.run("salt-run", *args)
        assert result.code == 1, args
        assert word in result.stderr
    assert "search_function" in top.run("salt-run", "-d", "jobs").check().stdout
    assert top.runner("manage.up", "tgt=eu", "tgt_type=relay") == ["db1", "web1"]
    assert list(top.runner("manage.versions")["Up to date"]) == AGENTS


# salt-key


def keys(master, *args):
    return master.run("salt-key", "--out=json", *args).check().json


def test_keys_change_while_the_master_is_stopped(fleet):
    top = fleet.master("top", auto_accept=False)
    web = fleet.agent("web1", top)
    fleet.agent("web2", top)
    fleet.agent("db1", top)
    until(lambda: len(keys(top)["minions_pre"]) == 3)
    top.stop()

    assert "Proceed? [n/Y]" in top.run("salt-key", "-A").stdout
    assert keys(top)["minions"] == [], "the end of the input is no answer"
    accepted = top.run("salt-key", "-a", "db1,web[1]", stdin="\n").check().stdout
    assert accepted.endswith("Key for minion db1 accepted.\nKey for minion web1 accepted.\n")
    assert "does not match" in top.run("salt-key", "-y", "-r", "db1").stdout
    assert top.run("salt-key", "-qy", "-r", "db1", "--include-accepted").check().text == ""
    top.run("salt-key", "-D", stdin="\n").check()
    assert top.run("salt-key").stdout == (
        "Accepted Keys:\nweb1\nDenied Keys:\nUnaccepted Keys:\nweb2\nRejected Keys:\ndb1\n"
    )
    assert keys(top, "-f", "web1") == {"minions": {"web1": web.call("key.finger")}}
    top.start()
    top.wait_for(web)


def test_fingerprints_show_roles_and_rotation(fleet):
    top = grow_tree(fleet)
    before = keys(top, "-F")
    assert before["relays"] == ["eu"]
    assert list(before["minions"]) == ["eu", "hq1"]
    assert re.search(r"^eu:  \S+  \(relay\)$", top.run("salt-key", "-F").stdout, re.MULTILINE)
    assert top.run("mangrove rotate-key", stdin="n\n").code == 1
    assert keys(top, "-F") == before
    said = top.run("mangrove rotate-key", stdin="y\n").check().stdout
    assert before["local"]["master.pub"] != keys(top, "-F")["local"]["master.pub"] in said


def test_keys_at_any_depth(fleet):
    top = grow_tree(fleet)
    rack = node(fleet, "rack")
    rack.restart(auto_accept=False)
    new = fleet.agent("new1", rack)
    listing = ["salt-key", "--subtree", "-t", "1"]
    until(lambda: "Unaccepted Keys:\nnew1 (at rack)\n" in top.run(*listing).stdout)
    assert "new1 accepted at rack." in top.run("salt-key", "--subtree", "-Ay").check().stdout
    top.wait_for(new)
    held = {key["name"]: key["held_by"] for key in keys(top, "--subtree")["minions"]}
    assert held == {
        "eu": "top",
        "hq1": "top",
        "db1": "eu",
        "rack": "eu",
        "web1": "rack",
        "new1": "rack",
    }

    rack.stop()
    result = top.run(*listing)
    assert result.code == 1
    assert "relay rack" in result.stderr
    assert "db1 (at eu)" in result.stdout
    rack.start()
    top.wait_for(new)
    # Each of these cuts the path to the next, so only the deepest-first order reaches them all.
    said = top.run("salt-key", "--subtree", "-y", "-d", "eu/,rack/,new1").check().stdout
    deleted = re.findall(r"minion (\w+) deleted at (\w+)", said)
    assert deleted == [("eu", "top"), ("new1", "rack"), ("rack", "eu")]
    assert keys(rack)["minions"] == ["web1"]


# topology and trace


def test_topology(top):
    drawn = top.run("mangrove topology").check().stdout.splitlines()
    names = [line[: drawn[0].index("STATE")].rstrip() for line in drawn[1:]]
    assert names == ["top", "├─ hq1", "└─ eu/", "   ├─ db1", "   └─ rack/", "      └─ web1"]

    def places(*args):
        items = json.loads(top.run("mangrove topology", "--out=json", *args).check().stdout)
        return [(item["name"], item["health"], item["agents_up"]) for item in items]

    assert places() == [("top", "full", 3), ("eu", "full", 2), ("rack", "full", 1)]
    assert places("--depth=1") == places()[:2]
    assert places("--subtree=eu") == places()[1:]
    assert '"rack/" -> "web1"' in top.run("mangrove topology", "--out=dot").check().stdout
    assert top.run("mangrove topology", "--subtree=nowhere").code == 2


def test_standby_paths_and_conflicts_are_shown(fleet):
    top = fleet.master("top")
    east, west = fleet.master("east", top), fleet.master("west", top)
    fleet.agent("dual1", east, west)
    fleet.agent("web1", east)
    fleet.ready(top)
    fleet.agent("web1", west)
    for line in (r"dual1 +standby", r"web1 +unused.*\n.*! conflict"):
        until(lambda line=line: re.search(line, top.run("mangrove topology").stdout), line)
    assert top.run("mangrove trace", "web1").check().text.count("conflict") == 1


def test_trace(top):
    assert "top > eu/ > rack/ > web1" in top.run("mangrove trace", "web1").check().stdout
    hops = top.run("mangrove trace", "web1", "--out=json").check().json["hops"]
    assert [hop["address"] for hop in hops if hop["time_us"] > 0] == ["eu/", "rack/", "web1"]
    assert top.run("mangrove trace", "rack").code == 0
    assert top.run("mangrove trace", "nobody").code == 2
