"""Files and pillar through two tiers of relays: top > upper > lower > agents."""

import filecmp
import hashlib
import os
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pytest

from content_support import (
    SECRET,
    cache,
    cached,
    give_pillar,
    give_state,
    master,
    output,
    tiers,
)
from harness import BIN, is_running, run, until, wire
from harness.programs import process_status
from harness.proxy import Proxy
from tree.support import Effect, files_holding, fingerprint, keys, wait_for_paths

MIB = 1 << 20


def fetch(issuer, url, *args):
    return issuer.returns("web", "cp.get_file_str", url, *args)["web"]


def write_noise(path, mebibytes):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(os.urandom(MIB))
    return path


# Files


def test_highstate_comes_from_the_top_and_sees_each_edit(fleet):
    top, _, _, web = tiers(fleet)
    for turn in range(10):  # The size stays the same, and the times hardly move.
        give_state(top, web, f"{turn} {{{{ pillar.token }}}}")
        give_pillar(top, f"token: {{{{ grains.id }}}}-{turn}")
        top.returns("web", "state.apply")
        assert output(web) == f"{turn} web-{turn}"


def test_each_environment_comes_from_the_nearest_master_with_files_in_it(fleet):
    top, upper, lower, _ = tiers(fleet)
    top.write("base/name", "top's base")
    top.write("base/extra", "")
    top.write("dev/name", "top's dev")
    (lower.folder / "dev/only/folders").mkdir(parents=True)
    assert fetch(top, "salt://name") == "top's base"
    assert fetch(top, "salt://extra") == ""
    upper.write("base/name", "upper's base")
    assert fetch(top, "salt://name") == "upper's base"
    assert fetch(top, "salt://name?saltenv=dev") == "top's dev"
    assert top.returns("web", "cp.list_master") == {"web": ["name"]}
    assert top.returns("web", "cp.envs") == {"web": ["base", "dev"]}
    assert top.returns("web", "cp.list_master", "saltenv=nowhere") == {"web": []}


def test_any_environment_and_the_owners_settings_pass_through(fleet):
    roots = {"__env__": [fleet.folder / "__env__"]}
    top = master(fleet, "top", file_roots=roots, state_top="main.sls")
    top.wait_for(fleet.agent("web", master(fleet, "relay", top)))
    (fleet.folder / "blue").mkdir()
    (fleet.folder / "blue/main.sls").write_text("blue:\n  web: [app]\n")
    assert top.returns("web", "state.show_top", "saltenv=blue") == {"web": {"blue": ["app"]}}


def test_a_folder_arrives_whole_and_nothing_outside_the_roots_does(fleet):
    top, _, _, web = tiers(fleet)
    top.write("base/site/run.sh", "true\n").chmod(0o755)
    top.write("base/site/deep/é.txt", "accent")
    top.write("base/site.txt", "beside it")
    (top.folder / "base/site/empty").mkdir()
    (top.folder / "base/site/leak").symlink_to(top.write("private", SECRET))
    target = web.folder / "site"
    options = "source=salt://site", "include_empty=True", "file_mode=keep"
    top.returns("web", "state.single", "file.recurse", target, *options)
    names = sorted(str(path.relative_to(target)) for path in target.rglob("*"))
    assert names == ["deep", "deep/é.txt", "empty", "run.sh"]
    assert (target / "run.sh").stat().st_mode & 0o777 == 0o755
    assert SECRET not in top.salt("web", "cp.get_file_str", "salt://../private").text


def test_a_file_that_changes_during_a_run_is_fetched_as_it_then_is(fleet):
    top, _, _, web = tiers(fleet)
    source = top.write("base/data", "before")
    top.write(
        "base/app.sls",
        f"echo later >{source}: cmd.run\n"
        f"{web.folder}/out:\n  file.managed:\n    - source: salt://data\n",
    )
    top.returns("web", "state.apply", "app")
    assert output(web) == "later\n"


def peak_mib(node):
    return int(process_status(node.pid)["VmHWM"].split()[0]) / 1024


@pytest.mark.slow
def test_a_large_file_crosses_each_link_once(fleet, request):
    mebibytes, count = map(request.config.getoption, ("--file-mebibytes", "--file-agents"))
    top = master(fleet, "top")
    source = write_noise(top.folder / "base/image", mebibytes)
    with Proxy(fleet, top) as first:
        upper = master(fleet, "upper", first.address)
        with Proxy(fleet, upper) as second:
            lower = master(fleet, "lower", second.address)
            agents = {fleet.agent(f"web{n}", lower).name for n in range(count)}
            fleet.ready(top)
            before = {node: peak_mib(node) for node in fleet.nodes}
            jid = top.submit("*", "cp.cache_file", "salt://image")

            pings_s = []

            def finished():
                start = time.monotonic()
                assert top.returns("*", "test.ping").keys() == agents
                pings_s.append(time.monotonic() - start)
                return top.lookup(jid).keys() == agents

            until(finished, "the copies", seconds=60 + mebibytes * count / 10)
    assert all(filecmp.cmp(source, copy, shallow=False) for copy in top.lookup(jid).values())
    peaks = {node.name: round(peak_mib(node), 1) for node in fleet.nodes}
    print(f"bytes down: {first.bytes_down}, {second.bytes_down}; peak MiB: {peaks}")
    print(f"ping meanwhile: median {median(pings_s):.3f} s, slowest {max(pings_s):.3f} s")
    for link in first, second:
        assert mebibytes * MIB < link.bytes_down < mebibytes * MIB * 1.2
    if "asan" not in str(BIN):  # It holds on to what is freed.
        assert all(peak_mib(node) - before[node] < 12 + 3 * count for node in fleet.nodes)


def test_an_unchanged_run_takes_few_round_trips(fleet):
    fleet.defaults["heartbeat_interval"] = 300
    top = master(fleet, "top")
    for n in range(200):
        top.write(f"base/files/{n}", f"{n} {{{{ pillar.token }}}}")
    top.write("base/top.sls", "base:\n  web: [app]\n")
    top.write(
        "base/app.sls",
        "{% for n in range(200) %}\n"
        f"{fleet.folder}/out{{{{ n }}}}:\n  file.managed:\n"
        "    - source: salt://files/{{ n }}\n    - template: jinja\n{% endfor %}",
    )
    give_pillar(top, "token: x")
    upper = master(fleet, "upper", top)
    web = fleet.agent("web", master(fleet, "lower", upper))
    top.wait_for(web)
    top.returns("web", "state.apply")
    with Proxy(fleet, top, round_trip_s=0.15) as proxy:
        upper.restart(syndic_master=proxy.address)
        top.wait_for(web)
        until(proxy.start_counting, "a quiet link")
        states = top.returns("web", "state.apply")["web"].values()
        print(f"round trips: {proxy.flights / 2}")
        assert 3 <= proxy.flights / 2 <= 6
    assert [(state["result"], state["changes"]) for state in states] == [(True, {})] * 200


def test_a_transfer_outlasts_broken_links_and_a_restart_of_its_agent(fleet):
    top = master(fleet, "top")
    source = write_noise(top.folder / "base/image", 12)
    with Proxy(fleet, top, round_trip_s=0.1) as proxy:
        web = fleet.agent("web", master(fleet, "lower", master(fleet, "upper", proxy.address)))
        top.wait_for(web)
        jid = top.submit("web", "cp.cache_file", "salt://image")
        until(lambda: proxy.bytes_down > 2 * MIB, "the transfer to begin")
        proxy.cut()
        until(lambda: proxy.bytes_down > 5 * MIB, "the transfer to resume")
        web.kill()
        web.start()
        copy = until(lambda: top.lookup(jid), "the result")["web"]
    assert filecmp.cmp(source, copy, shallow=False)
    assert proxy.bytes_down < 15 * MIB


@pytest.mark.slow
def test_caches_keep_to_their_limit(fleet):
    fleet.defaults["file_cache_max_bytes"] = 3 * MIB
    top, upper, lower, web = tiers(fleet)
    for n in range(6):
        write_noise(top.folder / f"base/images/{n}", 1)
    top.returns("web", "cp.cache_dir", "salt://images")

    def size(node):
        return int(run("du", "-sb", cache(node)).stdout.split()[0])

    for node in upper, lower, web:
        until(lambda node=node: MIB < size(node) < 3.1 * MIB, f"a sweep at {node}")
    assert len(top.returns("web", "cp.cache_dir", "salt://images")["web"]) == 6


@pytest.mark.slow
def test_a_relay_that_is_cut_off_serves_what_it_last_saw_and_guesses_nothing(fleet):
    top, upper, lower, web = tiers(fleet)
    give_state(top, web, "text")
    top.write("base/unfetched", "other")
    top.returns("web", "state.apply")
    top.stop()
    upper.restart()
    lower.stop()
    for node in lower, web:
        shutil.rmtree(cache(node))
    lower.start()
    upper.wait_for(web)
    assert fetch(upper, "salt://app.j2") == "text"
    for call in ["state.apply"], ["pillar.items"], ["cp.get_file_str", "salt://unfetched"]:
        result = upper.salt("web", *call)
        assert result.code != 0
        assert "relay upper is cut off from its parents" in result.text

    give_pillar(upper, "{}")
    (web.folder / "out").unlink()
    upper.returns("web", "state.apply")
    assert output(web) == "text"


def test_a_damaged_cache_gets_the_run_refused_and_then_heals(fleet):
    top, upper, lower, web = tiers(fleet)
    give_state(top, web, "genuine")
    top.returns("web", "state.apply")
    (web.folder / "out").unlink()
    for node in upper, lower, web:
        cached(node, b"genuine").write_text("swapped")
    refusals = 0
    while (result := top.salt("web", "state.apply")).code != 0:
        assert "does not match the hash" in result.text
        assert output(web) is None
        refusals += 1
        assert refusals < 20
    assert refusals >= 2
    assert output(web) == "genuine"


def test_a_relay_that_cannot_keep_a_file_is_named_and_no_other_source_is_tried(fleet):
    top, upper, _, web = tiers(fleet)
    top.write("base/first", "wanted")
    assert top.returns("web", "cp.list_master") == {"web": ["first"]}
    shutil.rmtree(cache(upper))
    cache(upper).touch()
    sources = f"source=[salt://first, {web.write('second', 'fallback')}]"
    result = top.salt("web", "state.single", "file.managed", web.folder / "out", sources)
    assert result.code != 0
    assert "at relay upper" in result.text
    assert output(web) is None


def test_a_job_takes_its_files_from_the_top_that_issued_it(fleet):
    tops = [master(fleet, name) for name in ("east", "west")]
    web = fleet.agent("web", master(fleet, "lower", master(fleet, "upper", *tops)))
    for top in tops:
        give_state(top, web, f"{top.name} {{{{ pillar.side }}}}")
        give_pillar(top, f"side: {top.name}")
        top.wait_for(web)
    for top in tops * 2:
        top.returns("web", "state.apply")
        assert output(web) == f"{top.name} {top.name}"


# Pillar


def test_pillar_comes_from_the_nearest_master_with_a_top_file(fleet):
    top, upper, lower, _ = tiers(fleet)
    assert top.returns("web", "pillar.items") == {"web": {}}
    lower.write("pillar/all.sls", "no: top file")
    for node in top, upper, lower:
        give_pillar(node, f"{node.name}: 1")
        assert top.returns("web", "pillar.items") == {"web": {node.name: 1}}


def test_reads_use_the_kept_pillar_until_it_is_refreshed_or_the_grains_change(fleet):
    top, *_ = tiers(fleet)
    give_pillar(top, "colour: red")
    assert top.returns("web", "pillar.get", "colour") == {"web": "red"}
    give_pillar(top, "colour: {{ grains.get('colour', 'green') }}")
    assert top.returns("web", "pillar.items") == {"web": {"colour": "green"}}
    assert top.returns("web", "pillar.get", "colour") == {"web": "red"}
    assert top.returns("web", "saltutil.refresh_pillar") == {"web": True}
    assert top.returns("web", "pillar.get", "colour") == {"web": "green"}
    top.returns("web", "grains.setval", "colour", "blue")
    assert top.returns("web", "pillar.get", "colour") == {"web": "blue"}


def test_a_grain_that_a_run_sets_reaches_the_pillar_that_it_reloads(fleet):
    top, _, _, web = tiers(fleet)
    give_pillar(top, "role: {{ grains.get('role', 'none') }}")
    top.write(
        "base/app.sls",
        "role:\n  grains.present:\n    - value: db\n    - reload_pillar: True\n"
        f"{web.folder}/out:\n  file.managed:\n    - contents_pillar: role\n",
    )
    top.returns("web", "state.apply", "app")
    assert output(web) == "db\n"


def test_pillar_goes_by_the_name_that_the_key_proves(fleet):
    top, *_ = tiers(fleet, grains={"id": "db"})
    top.write("pillar/top.sls", "base:\n  db: [db]\n")
    top.write("pillar/db.sls", f"password: {SECRET}")
    assert top.returns("web", "pillar.items") == {"web": {}}


def test_the_newcomer_in_a_conflict_gets_no_pillar(fleet):
    top, _, _, web = tiers(fleet)
    give_pillar(top, f"password: {SECRET}")
    other = master(fleet, "other", top)
    newcomer = fleet.agent("web", other)
    other.wait_for(newcomer)
    until(lambda: len(top.request("node", address="web")) == 2, "the conflict")
    result = other.salt("web", "pillar.items")
    assert result.code != 0
    assert "conflict" in result.text
    assert web.run("salt-call", "pillar.get", "password").check().stdout.split()[1] == SECRET


@pytest.mark.parametrize("padding", [0, 3 * MIB])
def test_no_pillar_value_is_left_at_a_relay_or_in_a_log(fleet, padding):
    fleet.defaults["log_level"] = "debug"
    top, _, _, web = tiers(fleet)
    give_pillar(top, f"password: {SECRET}\npadding: '{'x' * padding}'")
    give_state(top, web, "{{ pillar.password | length }} {{ pillar.padding | length }}")
    top.returns("web", "state.apply")
    assert output(web) == f"{len(SECRET)} {padding}"
    give_pillar(top, f"password: {SECRET} {{{{ undefined }}}}")
    result = top.salt("web", "state.apply")
    assert result.code != 0
    assert "SLS 'all'" in result.text
    assert SECRET not in result.text
    for node in fleet.nodes:
        node.stop()
    assert files_holding(fleet.folder, SECRET) == [top.folder / "pillar/all.sls"]
    assert files_holding(top.folder / "var/log", "undefined")


def slow_for(prefix, command):
    return (
        f"{{% if grains.id.startswith('{prefix}') %}}"
        f"{{% do salt['cmd.shell']('{command}') %}}{{% endif %}}\nname: {{{{ grains.id }}}}"
    )


def test_slow_templates_hold_up_no_other_agent(fleet):
    top, _, lower, _ = tiers(fleet)
    slow = {fleet.agent(f"slow{n}", lower).name for n in range(os.cpu_count() % 16 + 2)}
    fleet.ready(top)
    effect = Effect(fleet)
    give_pillar(top, slow_for("slow", effect.held_command))
    jid = top.submit("slow*", "pillar.get", "name")
    effect.wait_for_runs(len(slow))
    assert top.returns("web", "pillar.items") == {"web": {"name": "web"}}
    effect.release()
    until(lambda: top.lookup(jid) == {name: name for name in slow}, "the slow pillars")
    assert effect.runs == len(slow)


def test_a_template_is_stopped_at_the_time_limit(fleet):
    top = master(fleet, "top", pillar_timeout=2, pillar_workers_max=1)
    top.wait_for(fleet.agent("web", top), fleet.agent("slow", top))
    give_pillar(top, slow_for("slow", f"echo $$ >{fleet.folder}/pid; exec sleep 600"))
    result = top.salt("*", "pillar.items")
    assert result.json["web"] == {"name": "web"}
    assert "pillar_timeout" in result.json["slow"]
    until(lambda: not is_running(int((fleet.folder / "pid").read_text())), "its command to end")


def test_a_request_outlasts_a_reload_and_a_restart_of_the_master(fleet):
    top, upper, *_ = tiers(fleet)
    effect = Effect(fleet)
    give_pillar(top, slow_for("web", effect.held_command))
    with ThreadPoolExecutor() as pool:
        jid = upper.submit("web", "pillar.items")
        targeted = pool.submit(upper.returns, "-I", "name:new", "test.ping")
        effect.wait_for_runs(2)
        top.request("reload")
        top.stop()
        give_pillar(top, "name: new")
        top.start()
    assert targeted.result() == {"web": True}
    assert until(lambda: upper.lookup(jid)) == {"web": {"name": "new"}}


def test_a_pillar_worker_that_dies_fails_one_request(fleet):
    top, *_ = tiers(fleet)
    give_pillar(top, slow_for("web", "kill -9 $PPID"))
    assert "process that was rendering it ended" in top.salt("web", "pillar.items").text
    give_pillar(top, "fine: 1")
    assert top.returns("web", "pillar.items") == {"web": {"fine": 1}}


# Trust


def test_relays_that_are_not_trusted_supply_nothing(fleet):
    top = master(fleet, "top")
    upper = master(fleet, "upper", top)
    lower = master(fleet, "lower", upper)
    web = fleet.agent("web", lower, trusted_masters=[fingerprint(top)])
    top.wait_for(web)
    for node in top, upper, lower:
        give_state(node, web, f"{node.name} {{{{ pillar.source }}}}")
        give_pillar(node, f"source: {node.name}")
    top.returns("web", "state.apply")
    assert output(web) == "top top"
    assert top.returns("-I", "source:top", "test.ping") == {"web": True}

    # A trusted relay heeds only what its agent trusts, too.
    for name in "base", "pillar":
        shutil.rmtree(lower.folder / name)
    web.restart(trusted_masters=[fingerprint(top), fingerprint(lower)])
    top.wait_for(web)
    top.returns("web", "state.apply")
    assert output(web) == "top top"
    assert lower.returns("-I", "source:top", "test.ping") == {"web": True}
    refused = upper.salt("-I", "source:top", "--preview-target")
    assert "does not trust this master" in refused.stderr


def test_a_relay_that_alone_is_trusted_is_the_top(fleet):
    top = master(fleet, "top")
    relay = master(fleet, "relay", top)
    relay.wait_for(fleet.agent("web", relay, trusted_masters=[fingerprint(relay)]))
    give_pillar(top, "from: top")
    top.write("base/file", "")
    assert relay.returns("web", "pillar.items") == {"web": {}}
    assert relay.returns("web", "cp.list_master") == {"web": []}


@pytest.fixture
def carried(fleet, peers):
    """top > a mock relay > web, which trusts only the top."""
    top = master(fleet, "top")
    relay = peers.relay("mock", top)
    web = fleet.agent(
        "web", relay.address, trusted_masters=[fingerprint(top)], heartbeat_interval=3
    )
    give_state(top, web, "token {{ pillar.token }}")
    give_pillar(top, f"token: {SECRET}")
    top.wait_for(web)
    return top, relay, web


def test_a_relay_sees_no_pillar_and_cannot_swap_a_file(carried):
    top, relay, web = carried

    def swap(message):
        is_chunk = message.type == "CHUNK"
        return [message.but(data=message.data.replace(b"token", b"owned")) if is_chunk else message]

    relay.tamper = swap
    result = top.salt("web", "state.apply")
    assert result.code != 0
    assert "does not match the hash" in result.text
    assert output(web) is None
    assert not any(SECRET.encode() in bytes(message) for message in relay.seen)


@pytest.mark.slow
def test_a_relay_can_neither_replay_an_answer_nor_give_its_own(carried):
    top, relay, web = carried
    top.returns("web", "state.apply")
    (web.folder / "out").unlink()
    old = [message for message in relay.seen if message.type == "SUPPLY"]
    assert len(old) >= 2

    def replay(message):
        if message.type == "ASK":
            answer = hashlib.blake2b(bytes(message), digest_size=16).digest()
            answer += wire.pack({"pillar": {"token": "forged"}})
            own = relay.note(web, "SUPPLY", wire.Note(0, data=answer))
            relay.links[b"web"].send(own, own.but(issuer=old[0].issuer))
        return old if message.type == "SUPPLY" else [message]

    relay.tamper = replay
    jids = [top.submit("web", function) for function in ("state.apply", "pillar.items")]
    for jid in jids:
        assert "no trusted master answered" in str(until(lambda jid=jid: top.lookup(jid)))
    assert output(web) is None
    assert web.log_lines("from a master that is not trusted")


def test_messages_that_are_lost_are_repeated(carried):
    top, relay, web = carried
    source = write_noise(top.folder / "base/image", 2)
    losses = {"ASK": [1], "SUPPLY": [1], "FETCH": [1, 9], "CHUNK": [20, 21]}
    counts = Counter()

    def lose(message):
        counts[message.type] += 1
        return [] if counts[message.type] in losses.get(message.type, ()) else [message]

    relay.tamper = lose
    copy = top.returns("web", "cp.cache_file", "salt://image")["web"]
    assert filecmp.cmp(source, copy, shallow=False)
    assert all(counts[name] > max(turns) for name, turns in losses.items())
    assert not web.log_lines("lost the link")


# salt-call


def test_salt_call_goes_through_the_running_agent(fleet):
    top, _, lower, web = tiers(fleet)
    give_state(top, web, "{{ pillar.role }}")
    give_pillar(top, "role: {{ grains.get('role') }}")
    web.run("salt-call", "grains.setval", "role", "cache").check()
    web.run("salt-call", "state.apply").check()
    assert output(web) == "cache"
    assert not lower.log_lines("clone")
    assert "no other name" in web.run("salt-call", "--id=db", "pillar.items").stderr
    assert (web.folder / "var/run/salt/minion/mangrove-agent.sock").stat().st_mode & 0o777 == 0o600


def test_salt_call_brings_up_a_link_only_when_it_needs_one(fleet):
    top = master(fleet, "top", auto_accept=False)
    web = fleet.agent("web", top, start=False)
    give_state(top, web, "{{ pillar.token }}")
    give_pillar(top, "token: x")
    web.run("salt-call", "cmd.run", "true").check()
    assert not keys(top, "pending")
    refused = web.run("salt-call", "state.apply")
    assert refused.code != 0
    assert "accept" in refused.stderr
    top.run("salt-key", "-ya", "web").check()
    web.run("salt-call", "state.apply").check()
    assert output(web) == "x"
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda _: web.run("salt-call", "--out=json", "pillar.items"), range(4))
    assert [result.json for result in results] == [{"local": {"token": "x"}}] * 4
    top.stop()
    refused = web.run("salt-call", "pillar.items")
    assert refused.code != 0
    assert top.address in refused.stderr


def test_an_agent_starts_while_salt_call_holds_the_link(fleet):
    top = master(fleet, "top")
    web = fleet.agent("web", top, start=False)
    effect = Effect(fleet)
    top.write("base/data", "late")
    top.write(
        "base/app.sls",
        f"'{effect.held_command}': cmd.run\n"
        f"{web.folder}/out:\n  file.managed:\n    - source: salt://data\n",
    )
    with ThreadPoolExecutor() as pool:
        call = pool.submit(web.run, "salt-call", "state.apply", "app")
        effect.wait_for_runs()
        try:
            assert top.answering() == set()
            web.start()
            top.wait_for(web)
        finally:
            effect.release()
    call.result().check()
    assert output(web) == "late"
    assert not top.log_lines("clone")


# Targets and the topology

PILLAR = "tier: {{ grains.id[:-1] }}\nrack: {row: {{ grains.id[-1] }}}"
TARGETS = {
    ("-I", "tier:web"): ["web1", "web2"],
    ("-I", "rack:row:1"): ["db1", "web1"],
    ("-J", "tier:(db|none)$"): ["db1"],
    ("-C", "I@tier:web and not J@rack:row:[2-9]"): ["web1"],
    ("-C", "web2 or I@tier:db"): ["db1", "web2"],
    ("-N", "first"): ["db1", "web1"],
}


def matched(issuer, *target):
    return sorted(issuer.returns(*target, "test.ping"))


@pytest.mark.parametrize("holder", ["top", "upper", "lower"])
def test_pillar_targets_match_the_same_wherever_the_pillar_is(fleet, holder):
    masters = {}
    for name in "top", "upper", "lower":
        parent = list(masters.values())[-1:]
        masters[name] = master(fleet, name, *parent, nodegroups={"first": "I@rack:row:1"})
    for name in "web1", "web2", "db1":
        fleet.agent(name, masters["lower"])
    fleet.ready(masters["top"])
    assert masters["lower"].returns("-C", "not I@tier:*", "test.ping").keys() == {
        agent.name for agent in fleet.agents
    }
    give_pillar(masters[holder], PILLAR)
    for issuer in masters.values():
        assert {target: matched(issuer, *target) for target in TARGETS} == TARGETS


def test_an_agent_whose_pillar_is_unknown_is_warned_about(fleet):
    top, upper, _, _ = tiers(fleet)
    fleet.agent("good", top)
    fleet.agent("bad", top)
    fleet.ready(top)
    give_pillar(top, "a: {{ missing if grains.id == 'bad' else 1 }}")
    give_pillar(upper, "a: 1")
    assert matched(top, "-C", "I@a:1 and not bad") == ["good", "web"]
    until(lambda: top.request("topology")[1]["serves"]["pillar"], "the relay's card")
    upper.stop()
    wait_for_paths(top, "web")
    result = top.salt("-I", "a:1", "test.ping")
    assert result.json == {"good": True}
    assert "bad is left out" in result.stderr
    assert "relay upper, which compiles it, is down" in result.stderr


def test_paths_must_agree_and_a_relay_learns_only_of_its_own_agents(fleet):
    top = master(fleet, "top")
    left, right = (master(fleet, name, top) for name in ("left", "right"))
    fleet.agent("web", left, right)
    wait_for_paths(top, "web", "left/", "right/")
    fleet.ready(top)
    give_pillar(top, "a: 1")
    assert matched(top, "-I", "a:1") == ["web"]
    assert "path around this relay" in left.salt("-I", "a:1", "test.ping").stderr
    give_pillar(left, "a: 2")
    assert "disagree" in top.salt("-I", "a:2", "test.ping").stderr
    give_pillar(right, "a: 2")
    assert matched(top, "-I", "a:2") == ["web"]


def test_topology_says_who_serves(fleet):
    top, _, lower, _ = tiers(fleet)
    give_pillar(top, "{}")
    top.write("dev/file", "")
    lower.write("base/file", "")
    top.returns("web", "cp.envs")
    expected = [
        {"files": ["dev"], "pillar": True},
        {"files": [], "pillar": False},
        {"files": ["base"], "pillar": False},
    ]
    until(lambda: [place["serves"] for place in top.request("topology")] == expected, "the cards")
    drawing = top.run("mangrove topology").check().stdout
    assert "serves files (dev) and pillar\n" in drawing
    assert "serves files (base)\n" in drawing
    assert top.runner("fileserver.file_list", "saltenv=dev") == ["file"]
