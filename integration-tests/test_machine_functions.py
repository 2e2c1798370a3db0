"""What operators ask of a machine: status, disk, network, ps, system, http, dig and sdb."""

import json
import os
import signal
import socket
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.resources import sh
from harness.stand_ins import StandIns


def failure(local, *args):
    result = local.salt_call(*args)
    assert result.code != 0, result
    return result.text


def test_status(local):
    meminfo = Path("/proc/meminfo").read_text().split()
    assert local.call("status.meminfo")["MemTotal"] == {"value": meminfo[1], "unit": "kB"}
    memory = local.call("ps.virtual_memory")
    assert memory["total"] == local.call("ps.total_physical_memory") == int(meminfo[1]) * 1024
    assert sum(memory[key] for key in ("used", "free", "cached", "buffers")) == memory["total"]
    swap = local.call("ps.swap_memory")
    assert swap["total"] == int(meminfo[meminfo.index("SwapTotal:") + 1]) * 1024
    assert local.call("status.version") == Path("/proc/version").read_text().strip()
    assert local.call("status.nproc") == local.call("ps.num_cpus") == os.cpu_count()
    assert local.call("status.cpuinfo")["processor"] == str(os.cpu_count() - 1)
    assert set(local.call("status.loadavg")) == {"1-min", "5-min", "15-min"}
    stats, uptime = local.call("status.cpustats"), local.call("status.uptime")
    assert abs(uptime["since_t"] - stats["btime"]) <= 2
    assert abs(local.call("ps.boot_time") - stats["btime"]) <= 2
    assert uptime["days"] == uptime["seconds"] // 86400
    assert stats["cpu"]["idle"] / os.sysconf("SC_CLK_TCK") <= local.call("ps.cpu_times")["idle"]
    shares = local.call("ps.cpu_percent", "0.02", "per_cpu=True")
    assert [0 <= share <= 100 for share in shares] == [True] * os.cpu_count()
    assert local.call("status.vmstats")["pgfault"] > 0
    assert local.call("status.netdev")["lo"]["iface"] == "lo"
    disks = [line.split()[2] for line in Path("/proc/diskstats").read_text().splitlines()]
    assert set(local.call("status.diskstats")) == set(disks)


def test_processes(local, tmp_path):
    name = f"a) b{uuid.uuid4().hex}"
    (tmp_path / name).symlink_to("/bin/cat")
    with subprocess.Popen([tmp_path / name, "-u"], stdin=subprocess.PIPE, cwd="/") as child:
        pid = str(child.pid)
        assert local.call("ps.pgrep", name[3:]) == [child.pid]
        assert local.call("ps.pgrep", f"{name} -u") is None
        assert local.call("ps.pgrep", f"{name} -u", "full=True") == [child.pid]
        assert local.call("ps.pgrep", f"^a..{name[3:]}$", "pattern_is_regex=True") == [child.pid]
        assert local.call("ps.pgrep", name, "user=nobody") is None
        assert local.call("status.pid", f"{name[3:]} -.$") == pid
        assert local.call("status.procs")[pid]["cmd"] == f"{tmp_path}/{name} -u"
        assert child.pid in local.call("ps.get_pid_list")
        info = local.call("ps.proc_info", pid, "attrs=[name, ppid, cwd]")
        assert info == {"name": name, "ppid": os.getpid(), "cwd": "/"}
        assert "cmdline" in failure(local, "ps.proc_info", pid, "attrs=[nothing]")
        (entry,) = [p for p in local.call("ps.top", "99999", "0") if p["pid"] == child.pid]
        assert entry["mem"]["vms"] > entry["mem"]["rss"] > 0
        assert len(local.call("ps.top", "2", "0")) == 2
        assert local.call("ps.kill_pid", pid, "0") is True
        assert "not the id" in failure(local, "ps.kill_pid", "0", "0")
        assert "every process" in failure(local, "ps.pkill", "pattern=''", "signal=0")
        assert local.call("ps.pkill", name, "full=True") == {"killed": [child.pid]}
        assert child.wait() == -signal.SIGTERM
    assert local.call("ps.pkill", name) is None


@pytest.mark.sandboxed
def test_disks_and_network(local):
    sh("mkdir '/srv/a b'; mount -t tmpfs -o size=1m,nr_inodes=10 'my disk' '/srv/a b'")
    Path("/srv/a b/f").write_bytes(bytes(1 << 19))
    sizes = {"1K-blocks": "1024", "used": "512", "available": "512", "capacity": "50%"}
    assert local.call("disk.usage")["/srv/a b"] == {"filesystem": "my disk", **sizes}
    assert local.call("disk.percent", "/srv/a b") == "50%"
    assert local.call("disk.inodeusage", "l")["/srv/a b"]["free"] == "8"
    assert "mount point" in failure(local, "disk.percent", "/srv/a")
    assert local.call("status.diskusage", "tmp*")["/srv/a b"]["available"] == 1 << 19
    assert local.call("ps.disk_usage", "/srv/a b/f")["percent"] == 50

    sh("""ip link add d0 address 02:00:00:00:00:01 type veth peer name d1
          ip addr add 10.9.0.10/24 brd + dev d0; ip addr add 10.9.0.9/24 dev d0 label d0:1
          ip addr add 100.64.0.1/10 dev d1; ip addr add fd00::2/64 dev d0 nodad
          ip link set d0 up; ip link set d1 up; ip route add default via 10.9.0.1
          ip -6 route add default via fd00::1
          ip neigh add 10.9.0.1 lladdr 02:00:00:00:00:02 dev d0""")
    d0 = local.call("network.interfaces")["d0"]
    first = {"address": "10.9.0.10", "netmask": "255.255.255.0", "broadcast": "10.9.0.255"}
    assert d0["inet"] == local.call("network.interface", "d0") == [{**first, "label": "d0"}]
    assert [(a["label"], a["broadcast"]) for a in d0["secondary"]] == [("d0:1", None)]
    assert d0["inet6"][0] == {"address": "fd00::2", "prefixlen": "64", "scope": "global"}
    assert local.call("network.hw_addr", "d0") == "02:00:00:00:00:01"
    assert local.call("network.interface_ip", "d1") == "100.64.0.1"
    assert "d0" in failure(local, "network.hw_addr", "eth9")
    assert local.call("network.ip_addrs") == ["10.9.0.9", "10.9.0.10", "100.64.0.1"]
    assert local.call("network.ip_addrs", "d*", "type=public") == ["100.64.0.1"]
    assert local.call("network.ip_addrs6", "cidr=fd00::/8") == ["fd00::2"]
    assert local.call("network.subnets") == ["10.9.0.0/24", "100.64.0.0/10"]
    assert "fd00::/64" in local.call("network.subnets6", "d0")
    assert local.call("network.in_subnet", "10.0.0.0/8") is True
    assert local.call("network.in_subnet", "127.0.0.0/8") is False
    assert local.call("network.ip_in_subnet", "10.1.2.3", "10.1.0.0/16") is True
    assert local.call("network.calc_net", "10.1.2.3", "255.255.0.0") == "10.1.0.0/16"
    assert local.call("network.calc_net", "fd00::7/64") == "fd00::/64"
    assert local.call("network.convert_cidr", "10.1.2.0/23")["broadcast"] == "10.1.3.255"
    routes = [(r["gateway"], r["flags"]) for r in local.call("network.default_route")]
    assert routes == [("10.9.0.1", "UG"), ("fd00::1", "UG")]
    assert "fd00::/64" in [r["destination"] for r in local.call("network.routes", "inet6")]
    assert local.call("network.arp") == {"02:00:00:00:00:02": "10.9.0.1"}
    assert local.call("network.get_hostname") == socket.gethostname()
    assert local.call("network.get_fqdn") == local.call("grains.get", "fqdn")

    with socket.create_server(("127.0.0.1", 8123)):
        (listener,) = local.call("network.netstat")
        assert (listener["local-address"], listener["state"]) == ("127.0.0.1:8123", "LISTEN")
        assert listener["program"].startswith(f"{os.getpid()}/")
        assert local.call("network.connect", "127.0.0.1", "8123")["result"] is True
        assert "Unable" in failure(local, "network.connect", "127.0.0.1", "8123", "proto=udp")
    assert "Unable" in failure(local, "network.connect", "127.0.0.1", "8123")


@pytest.mark.sandboxed
def test_what_runs_a_program(local, tmp_path, monkeypatch):
    programs = StandIns(tmp_path, monkeypatch)
    programs.add("shutdown", "echo scheduled >&2")
    programs.add("poweroff")
    programs.add("ping", '[[ ${*: -1} == up.test ]] && echo "4 received"')
    programs.add("dig", r"printf 'alias.test.\n192.0.2.1\n2001:db8::1\n'")
    programs.add(
        "w", "echo up; echo USER TTY FROM LOGIN@ IDLE JCPU PCPU WHAT; echo a t - l i j p x y"
    )
    for name in ("shutdown", "poweroff"):
        assert local.call("cmd.which", name) == str(programs.folder / name)
    assert local.call("system.reboot") == local.call("system.shutdown", "5") == "scheduled"
    local.call("system.poweroff")
    assert "cannot" in failure(local, "system.reboot", "at_time=--help")
    assert programs.calls() == ["shutdown -r now", "shutdown -h 5", "poweroff"]
    assert local.call("network.ping", "up.test") == "4 received"
    assert local.call("network.ping", "down.test", "2", "return_boolean=True") is False
    assert local.call("dig.A", "a.test") == ["192.0.2.1"]
    assert local.call("dig.AAAA", "a.test", "ns.test") == ["2001:db8::1"]
    assert programs.calls()[-1] == "dig +short -t AAAA -q a.test @ns.test"
    login = {"user": "a", "tty": "t", "login": "l", "idle": "i", "jcpu": "j", "pcpu": "p"}
    assert local.call("status.w") == [{**login, "what": "x y"}]


class Echo(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        seen = [self.command, self.path, body, self.headers["X-A"], self.headers["Authorization"]]
        self.send_response({"/gone": 404, "/moved": 302}.get(self.path, 200))
        self.send_header("location", "/here")
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(seen).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


def test_http_query(fleet, local):
    address = fleet.new_address()
    with ThreadingHTTPServer((address, 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://{address}:{server.server_port}"

        def seen(path, *args):
            return local.call("http.query", url + path, "decode=True", *args)["dict"]

        template = f"{{{{ ('{url}' | http_query(status=True)).status }}}}"
        assert local.call("slsutil.renderer", local.write("t.sls", template)) == 200
        assert seen("/moved") == ["GET", "/here", "", None, None]
        assert seen("/?a=1", "params={b: 'c&d'}")[1] == "/?a=1&b=c%26d"
        assert seen("/", "method=POST", "data={a: b c}")[:3] == ["POST", "/", "a=b%20c"]
        put = seen("/", "method=PUT", "data=x", "header_dict={X-A: 1}", "username=u", "password=p")
        assert put == ["PUT", "/", "x", "1", "Basic dTpw"]
        answer = local.call("http.query", url, "status=True", "headers=True", "text=True")
        assert (answer["status"], answer["headers"]["Content-Type"]) == (200, "application/json")
        assert answer["text"] == answer["body"]
        gone = {"status": 404, "error": "HTTP 404: Not Found"}
        assert local.call("http.query", f"{url}/gone") == gone
        assert seen("/gone", "raise_error=False")[1] == "/gone"
        assert "line break" in failure(local, "http.query", url, r'header_list=["a: b\nc: d"]')
        server.shutdown()
    assert set(local.call("http.query", url)) == {"error"}
    assert "http://" in failure(local, "http.query", f"file://{local.folder}/none")


def test_sdb_and_providers(local, monkeypatch):
    files = [
        local.write("a.yaml", "db: {user: u, port: 1}"),
        local.write("b.yaml", "db: {port: 2}"),
    ]
    local.configure(
        e={"driver": "env"}, y={"driver": "yaml", "files": files}, v={"driver": "vault"}
    )
    monkeypatch.setenv("SOME_NAME", "some value")
    result = local.salt_call("sdb.get", "sdb://e/SOME_NAME")
    assert (result.json, result.stderr) == ({"local": "some value"}, "")
    assert local.call("sdb.get", "sdb://y/db") == {"user": "u", "port": 2}
    assert local.call("sdb.get", "sdb://y/db:none") is None
    assert local.call("sdb.get", "sdb://none/a") == "sdb://none/a"
    assert "profile" in failure(local, "sdb.get", "sdb://none/a", "strict=True")
    assert "vault" in failure(local, "sdb.get", "sdb://v/a")
    providers = [local.call("test.provider", name) for name in ("user", "file", "none")]
    assert providers == ["useradd", "file", ""]


def test_minion_list(fleet):
    top = fleet.master("top")
    top.wait_for(fleet.agent("web", top))
    top.write("minion", f"root_dir: {top.folder}/agent")
    assert top.call("minion.list")["minions"] == ["web"]


def test_filters_that_look_at_files(local):
    paths = [
        local.write(f"d/{name}", text) for name, text in {"a": "", "b": "é", "c": "\0"}.items()
    ]
    folder = paths[0].parent
    lines = [
        f"- {{{{ ['{path}' | is_empty, '{path}' | is_text_file, '{path}' | is_bin_file] }}}}"
        for path in (*paths, folder / "none")
    ]
    template = local.write("t.sls", "\n".join([*lines, f"- {{{{ '{folder}' | list_files }}}}"]))
    *kinds, listed = local.call("slsutil.renderer", template)
    assert kinds == [[True, True, False], [False, True, False], [False, False, True], [False] * 3]
    assert listed == [str(path) for path in (folder, *paths)]
