"""The event bus: what masters fire, what agents send through relays, and what nobody may."""

import contextlib
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from content_support import tiers
from event_support import listen, socket_of
from harness import Fleet, local_socket, until, wire
from harness.local_socket import RefusedError
from harness.wire import Note


@pytest.fixture(scope="module")
def tree():
    with Fleet() as fleet:
        yield fleet, *tiers(fleet)


def call(agent, *args):
    return agent.run("salt-call", "--out=json", *args)


def test_an_agents_event_reaches_every_master_above_it(tree):
    _, top, upper, lower, web = tree
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(listen(node, "app/*")) for node in (top, upper, lower)]
        assert top.returns("web", "event.send", "app/job", "{id: db, n: 1}", "m=2") == {"web": True}
        assert call(web, "event.send", "app/call", "with_grains=[id]").json == {"local": True}
        assert call(web, "event.fire_master", "plain", "app/text").json == {"local": True}
        for listener in listeners:
            first = listener.next()
            assert (first["tag"], first["origin"]) == ("app/job", "agent:web")
            assert first["data"]["id"] == "web"
            assert first["data"]["data"] == {"id": "db", "n": 1, "m": 2}
            assert len(first["data"]["_stamp"]) == len("2027-01-02T03:04:05.123456")
            assert listener.next()["data"]["data"] == {"grains": {"id": "web"}}
            assert listener.next()["data"]["data"] == "plain"


def test_event_fire_stays_on_the_agent(tree):
    _, top, _, _, web = tree
    with listen(web, "*") as own, listen(top, "here/*") as above:
        call(web, "event.fire", "{a: 1}", "here/only").check()
        call(web, "event.send", "here/sent").check()
        assert own.next()["data"]["a"] == 1
        assert above.next()["tag"] == "here/sent"


def test_a_job_fires_salts_events(tree):
    _, top, *_ = tree
    with listen(top, "salt/job/*") as listener:
        jid = top.submit("w*", "test.arg", "1", "b=2")
        new = listener.expect(f"salt/job/{jid}/new")["data"]
        ret = listener.expect(f"salt/job/{jid}/ret/web")["data"]
    arguments = [1, {"b": 2, "__kwarg__": True}]
    assert (new["fun"], new["tgt"], new["tgt_type"]) == ("test.arg", "w*", "glob")
    assert (new["jid"], new["minions"], new["arg"]) == (jid, ["web"], arguments)
    assert (ret["id"], ret["jid"], ret["fun"], ret["fun_args"]) == (
        "web",
        jid,
        "test.arg",
        arguments,
    )
    assert (ret["retcode"], ret["success"], ret["return"]["args"]) == (0, True, [1])


@pytest.mark.parametrize(("size", "whole"), [(300_000, True), (3_000_000, False)])
def test_a_result_that_came_in_parts_is_whole_or_trimmed(tree, size, whole):
    _, top, *_ = tree
    with listen(top, "salt/job/*/ret/*") as listener:
        jid = top.submit("web", "cmd.shell", f"head -c {size} /dev/zero | tr '\\0' x")
        returned = listener.expect(jid=jid)["data"]["return"]
    assert returned == ("x" * size if whole else "VALUE_TRIMMED")


def test_a_scheduled_run_fires_a_return(tree):
    _, top, *_ = tree
    with listen(top, "salt/job/*/ret/web") as listener:
        top.returns("web", "schedule.add", "tick", "function=test.true", "days=1")
        top.returns("web", "schedule.run_job", "tick")
        assert listener.expect(schedule="tick")["data"]["return"] is True


def test_states_send_events(tree):
    _, top, *_ = tree
    top.write(
        "base/announce.sls",
        "changed:\n  test.succeed_with_changes:\n    - fire_event: step/one\n"
        "unheard:\n  event.wait: []\n"
        "state/watched:\n  event.wait:\n    - watch: [{test: changed}]\n"
        "state/fired:\n  event.fire_master: []\n"
        "state/done:\n  event.send:\n    - data: {ok: true}\n",
    )
    with listen(top, "state/*", "unheard", "salt/state_result/*") as listener:
        top.returns("web", "state.apply", "announce", "test=True")
        jid = top.submit("web", "state.apply", "announce")
        tags = listener.tags_until("state/done")
    assert tags == [f"salt/state_result/{jid}/web/step/one", "state/watched", "state/fired"]
    assert listener.seen[0]["data"]["data"]["ret"]["__id__"] == "changed"
    assert listener.seen[3]["data"]["data"] == {"ok": True}


def test_state_event_prints_a_line_for_each_event(tree):
    _, top, *_ = tree
    argv = top.argv("salt-run", "state.event", "cli/(a|b)", "count=2")
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as watcher:

        def has_ended():
            top.request("fire", tag="cli/other")
            assert top.runner("event.send", "cli/b", "{text: café}") is True
            return watcher.poll() is not None

        until(has_ended)
        lines = [line.split("\t") for line in watcher.stdout.read().splitlines()]
    assert [(tag, json.loads(data)["text"]) for tag, data in lines] == [("cli/b", "café")] * 2
    assert watcher.returncode == 0


@pytest.mark.parametrize(
    ("tag", "reason"),
    [
        ("salt/job/1/ret/web", "the master's own"),
        ("salt/auth", "the master's own"),
        ("salt/minion/db/start", "must name the agent"),
        ("two\nlines", "no control character"),
    ],
)
def test_an_agent_is_told_which_tags_it_may_not_use(tree, tag, reason):
    result = call(tree[4], "event.send", tag)
    assert result.code != 0
    assert reason in result.text


def test_a_user_with_permissions_cannot_use_a_masters_tags(tree):
    _, top, *_ = tree
    user = {"as": {"user": "ann", "permissions": [{"@runner": ["event.send"]}]}}
    top.request("fire", tag="own/tag", **user)
    with pytest.raises(RefusedError, match="must name the agent"):
        top.request("fire", tag="salt/minion/web/start", **user)
    runner = {"kind": "runner", "fun": "event.send", **user}
    assert top.request("run", arg=["own/tag"], **runner)[0]["return"] is True
    for tag in "salt/auth", "salt/netapi/hook/deploy":
        with pytest.raises(RefusedError, match="the master's own"):
            top.request("run", arg=[tag], **runner)
    assert top.runner("event.send", "salt/netapi/hook/deploy") is True


def test_limits_of_size(tree):
    _, top, *_ = tree
    with pytest.raises(RefusedError, match="512 KiB"):
        top.request("fire", tag="big", data={"text": "x" * 600_000})
    with pytest.raises(RefusedError, match="1024 bytes"):
        top.request("fire", tag="t" * 1025)


def test_a_slow_listener_is_cut_off_and_told_while_others_miss_nothing(tree):
    _, top, *_ = tree
    with listen(top, "flood") as slow, listen(top, "flood") as quick:
        for number in range(160):
            top.request("fire", tag="flood", data={"n": number, "text": "x" * 500_000})
            assert quick.next()["data"]["n"] == number
            quick.seen.clear()
        gap = slow.expect("mangrove/gap")
        assert gap["data"]["missed"] > 100
        assert [event["data"]["n"] for event in slow.seen[:-1]] == list(range(len(slow.seen) - 1))
        top.request("fire", tag="flood", data={"n": "after"})
        assert slow.next()["data"]["n"] == "after"


def test_comings_and_goings_at_any_depth(fleet):
    top, upper, lower, web = tiers(fleet)
    lower.restart(auto_accept=False)
    top.wait_for(web)
    with listen(top, "*") as above, listen(lower, "salt/auth", "salt/key") as near:
        db = fleet.agent("db", lower)
        assert near.expect("salt/auth", id="db", act="pend")["data"]["result"] is True
        assert (
            above.expect("syndic/lower/salt/auth", id="db", act="pend")["origin"] == "relay:lower"
        )
        lower.run("salt-key", "-y", "-a", "db").check()
        near.expect("salt/key", id="db", act="accept")
        near.expect("salt/auth", id="db", act="accept")
        above.expect("syndic/lower/salt/key", id="db", act="accept")
        above.expect("mangrove/node/added", id="db")
        above.expect("mangrove/link/up", id="db", role="agent", path="upper/lower/")
        above.expect("salt/presence/change", new=["db"])
        assert above.expect("salt/minion/db/start", id="db")["origin"] == "agent:db"

        db.stop()
        above.expect("mangrove/link/down", id="db")
        above.expect("salt/presence/change", lost=["db"])
        lower.run("salt-key", "-y", "-d", "db").check()
        above.expect("mangrove/node/removed", id="db")

        above.seen.clear()
        lower.stop()
        above.expect("mangrove/relay/lower/down")
        above.expect("mangrove/link/down", id="lower", role="relay", path="upper/")
        above.expect("salt/presence/change", lost=["web"])
        lower.start()
        above.expect("mangrove/relay/lower/up")


def test_a_master_that_was_out_of_reach_gets_its_events_afterwards(fleet):
    top, upper, lower, web = tiers(fleet)
    call(web, "event.send", "hello").check()
    with listen(top, "late/*") as listener:
        upper.stop()
        for number in range(3):
            call(web, "event.send", f"late/{number}").check()
        upper.start()
        assert listener.tags_until("late/2") == ["late/0", "late/1"]


def test_a_sender_keeps_only_so_much(fleet):
    top, upper, lower, web = tiers(fleet)

    def send(number):
        fields = {"op": "send", "id": "web", "tag": f"big/{number}", "data": "x" * 500_000}
        local_socket.request(socket_of(web), fields)

    call(web, "event.send", "hello").check()
    with listen(top, "big/*") as listener:
        upper.stop()
        for number in range(11):
            send(number)
        upper.start()
        web.wait_for_log("out of reach for too long")
        listener.expect("big/8")
        call(web, "event.send", "big/end").check()
        kept = listener.tags_until("big/end")
    # One more is kept if it was under way when the path broke.
    assert kept in ([f"big/{number}" for number in range(count)] for count in (9, 10))

    with ThreadPoolExecutor(16) as pool:
        lower.signal(signal.SIGSTOP)
        first = next(as_completed([pool.submit(send, number) for number in range(16)]))
        web.kill()
        lower.signal(signal.SIGCONT)
    assert "4 MiB of events are already waiting" in str(first.exception())


def test_a_master_can_list_the_agents_that_are_present(fleet):
    top, _, lower, web = tiers(fleet)
    top.wait_for(fleet.agent("db", lower))
    top.configure(presence_events=True, loop_interval=0.1)
    top.request("reload")
    with listen(top, "salt/presence/present") as listener:
        assert sorted(listener.next()["data"]["present"]) == ["db", "web"]
        web.stop()
        until(lambda: listener.next()["data"]["present"] == ["db"])


def test_salt_call_sends_with_no_agent_running(fleet):
    top, _, _, web = tiers(fleet)
    web.stop()
    with listen(top, "alone") as listener:
        call(web, "event.send", "alone").check()
        assert listener.next()["origin"] == "agent:web"


def letters(*tags, data=None):
    return b"".join(wire.pack(tag.encode(), 0, wire.pack(data or {})) for tag in tags)


def tell(child, nonce, turn, batch):
    """Returns the master's next turn, and whether it took the batch."""
    child.link.send(child.note("TELL", Note(nonce, turn, data=batch)))
    reply = child.identity.open(wire.current_key(child.parent_lineage), child.link.expect("HEARD"))
    assert reply.jid == nonce
    return reply.number, bool(reply.size)


def test_the_master_decides_whose_name_and_which_tags_an_event_gets(fleet, peers):
    top = fleet.master("top")
    agent, relay = peers.child("web", top), peers.child("eu/", top)
    tags = "salt/minion/db/start", "salt/job/1/ret/db", "salt/key", "mangrove/gap", "own"
    for child in agent, relay:
        child.join()
    with listen(top, "salt/[jk]*", "salt/minion/*", "mangrove/gap", "own", "syndic/*") as listener:
        for child in agent, relay:
            turn, taken = tell(child, 1, 0, b"")
            assert not taken
            assert tell(child, 1, turn, letters(*tags, data={"id": "db"})) == (turn + 1, True)
        own = listener.next()
        assert (own["tag"], own["origin"], own["data"]["id"]) == ("own", "agent:web", "web")
        assert [listener.next()["tag"] for _ in tags] == [f"syndic/eu/{tag}" for tag in tags]
    assert top.log_lines("refused an event from agent web")


def test_a_relay_can_neither_replay_nor_forge_an_agents_event(fleet, peers):
    top = fleet.master("top")
    relay = peers.relay("eu", top)
    web = fleet.agent("web", relay.address, heartbeat_interval=1)
    top.wait_for(web)
    with listen(top, "deploy/*") as listener:
        # The mock is a master above the agent too, and confirms nothing, so nobody waits for it.
        with subprocess.Popen(web.argv("salt-call", "event.send", "deploy/once")) as sender:
            assert listener.next()["tag"] == "deploy/once"
            sender.kill()
        told = [message for message in relay.seen if message.type == "TELL"]
        turns = [message for message in relay.seen if message.type == "HEARD"]
        turn = wire.unpack(turns[-1].body)[1]
        forged = relay.up.note("TELL", Note(7, turn, data=letters("deploy/forged")), b"web")
        relay.up.link.send(*told, *told, forged)
        relay.up.link.sync()
        top.request("fire", tag="deploy/end")
        assert listener.next()["tag"] == "deploy/end"
    assert top.log_lines("events that are not from agent web")


def test_an_agent_past_its_rate_must_repeat_itself(fleet, peers):
    top = fleet.master("top")
    agent = peers.child("web", top)
    agent.join()
    turn, _ = tell(agent, 1, 0, b"")
    batch = letters(*["busy"] * 500)
    agent.link.send(*(agent.note("TELL", Note(n + 1, turn + n, data=batch)) for n in range(10)))
    agent.link.sync()
    key = wire.current_key(agent.parent_lineage)
    taken = [agent.identity.open(key, heard).size for heard in agent.link.received("HEARD")]
    assert 3 <= sum(taken) < 10  # Each half second that the master is held up lets in one more.
