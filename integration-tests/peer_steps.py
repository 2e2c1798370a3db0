"""Steps that the tests with mock peers share."""

from harness import until
from harness.programs import process_status
from harness.wire import Note


class Effects:
    """Commands that leave a line each time that they run."""

    def __init__(self, fleet):
        self.path = fleet.folder / "effects"
        self.path.touch()

    def command(self, word):
        return f"echo {word} >>{self.path}"

    @property
    def ran(self):
        return self.path.read_text().split()


def stats(master):
    return master.request("stats")[0]


def names(master, target="*", kind="glob"):
    return master.request("match", tgt=target, tgt_type=kind)[0]["names"]


def fingerprint(master):
    return master.request("keys")[0]["local"]


def change_key(master, action, name):
    keys = [key for key in master.request("keys")[0]["keys"] if key["name"] == name]
    assert master.request("change_keys", action=action, keys=keys)[0]


def publish(master, target, fun, *args, timeout_ms=60_000):
    fields = {"tgt": target, "fun": fun, "arg": args, "timeout_ms": timeout_ms}
    return master.request("publish", **fields)[0]["jid"]


def outcome(master, jid):
    """The job's journal, once nobody is left to wait for."""
    return b"".join(row for row in master.request("watch", jid=jid) if isinstance(row, bytes))


def serves(master, agent):
    return b"still here" in outcome(master, publish(master, agent.name, "test.echo", "still here"))


def wait_for_roster(master, *agents):
    until(lambda: {agent.name for agent in agents} <= set(names(master, "id:*", "grain")))


def peak_mib(node):
    return int(process_status(node.pid)["VmHWM"].split()[0]) >> 10


def run_own_job(parent, agent, jid, command):
    """All the steps of an honest job from a mock master. Returns the job and its grant."""
    link, job = parent.link(agent), parent.identity.job(jid, "cmd.run", command)
    link.send(job)
    grant = parent.note(agent, "GRANT", Note(jid, parent.expect(agent, "CLAIM", jid).number))
    link.send(grant)
    assert parent.expect(agent, "RESULT", jid).number == 0
    link.send(parent.note(agent, "DONE", Note(jid)))
    link.sync()
    return job, grant
