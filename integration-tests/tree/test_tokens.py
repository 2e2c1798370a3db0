"""Join tokens: a node enrols and pins its parent with no manual key step."""

import pytest

from harness import until
from tree.support import files_holding, keys, wait_for_keys


@pytest.fixture
def top(fleet):
    return fleet.master("top", auto_accept=False)


def token(master, *options):
    return master.run("mangrove token", "create", *options).check().stdout.strip()


def unused(master):
    return master.run("mangrove token", "list", "--out=json").check().json


def test_three_tiers_join_by_tokens_made_before_any_daemon_ran(fleet):
    top = fleet.master("top", auto_accept=False, start=False)
    middle = fleet.master(
        "middle", top, auto_accept=False, start=False, join_token=token(top, "--relay")
    )
    edges = [
        fleet.master(name, middle, auto_accept=False, join_token=text)
        for name, text in zip("ab", token(middle, "--relay", "--count=2").split(), strict=True)
    ]
    agent = fleet.agent("web1", *edges, join_token=[token(edge) for edge in edges])
    middle.start()
    top.start()
    top.wait_for(agent)
    for edge in edges:
        wait_for_keys(edge, "accepted", "web1")
    assert [unused(master) for master in (top, middle, *edges)] == [[]] * 4
    agent.restart()  # The spent tokens in its config do no harm.
    top.wait_for(agent)


def test_a_token_works_once(fleet, top):
    text = token(top)
    top.wait_for(fleet.agent("web1", top, join_token=text))
    top.restart()
    fleet.agent("web2", top, join_token=text).wait_for_log("join_token is spent")
    assert keys(top, "pending") == {"web2"}
    assert not files_holding(top.folder, text[-16:])


@pytest.mark.parametrize(
    ("options", "reason"),
    [(["--ttl=0.001"], "has expired"), (["--relay"], "other role"), (["--name=db*"], "names db")],
)
def test_its_terms_hold(fleet, top, options, reason):
    text = token(top, *options)
    if "expired" in reason:
        [stored] = top.folder.rglob("mangrove-token-*")
        kept = stored.read_bytes()
        until(lambda: not unused(top), "the token to expire")
        stored.write_bytes(kept)  # Listing has swept it away.
    fleet.agent("web1", top, join_token=text)
    top.wait_for_log(f"join token of agent web1.*{reason}")
    wait_for_keys(top, "pending", "web1")


def test_a_revoked_token_admits_nobody(fleet, top):
    first, second = token(top, "--count=2").split()
    top.run("mangrove token", "revoke", first).check()
    [left] = unused(top)
    top.run("mangrove token", "revoke", left["id"]).check()
    assert top.run("mangrove token", "revoke", "../mangrove.key").code == 1
    fleet.agent("web1", top, join_token=[first, second])
    wait_for_keys(top, "pending", "web1")


def test_another_master_at_the_address_is_not_pinned(fleet, top):
    impostor = fleet.master("impostor")
    agent = fleet.agent("web1", impostor, join_token=token(top))
    agent.wait_for_log("did not issue our join_token")
    assert not list(agent.folder.rglob("mangrove-parents"))


def test_a_token_outranks_a_waiting_key_but_not_an_accepted_one(fleet, top):
    squatter = fleet.agent("web1", top)
    wait_for_keys(top, "pending", "web1")
    top.wait_for(fleet.agent("web1", top, join_token=token(top)))
    squatter.wait_for_log("denied")
    fleet.agent("web1", top, join_token=token(top)).wait_for_log("denied")
    assert len(unused(top)) == 1


def test_a_token_that_was_cut_short_stops_the_daemon(fleet, top):
    agent = fleet.agent("web1", top, join_token=token(top)[:-4], start=False)
    result = agent.run("salt-minion")
    assert result.code == 1
    assert "join_token: it is not a whole token" in result.text
