#!/bin/sh
# three-tiers.sh SOURCE...: fresh-root runs this in its root, with bootstrap's options for the source.
# The machine becomes a relay with an agent, below a top that has a folder and ports of its own.
set -eu
cd /

fail() {
    echo "three-tiers: $*" >&2
    tail /var/log/salt/* /top/var/log/salt/* >&2
    exit 1
}

# expect TEXT FUNCTION [ARGUMENT]...
expect() {
    wanted=$1
    shift
    got=$(salt -c /top -t 60 --out=txt site "$@") || fail "$* failed: $got"
    [ "$got" = "site: $wanted" ] || fail "$* gave '$got'"
}

wait_for_agent() {
    for _ in $(seq 600); do
        salt -c /top site test.ping >/dev/null 2>&1 && return
        sleep 0.1
    done
    fail "the agent did not join"
}

mkdir -p /top/states /top/pillar /top/files
cat >/top/master <<END
id: top
root_dir: /top
order_masters: True
publish_port: 24505
ret_port: 24506
file_roots: {base: [/top/states]}
pillar_roots: {base: [/top/pillar]}
END
echo "base: {'*': [demo]}" | tee /top/states/top.sls >/top/pillar/top.sls
echo 'word: été' >/top/pillar/demo.sls
echo packed >/top/files/é
tar -czf /top/states/files.tar.gz -C /top files
cat >/top/states/demo.sls <<END
/srv/word: {file.managed: [{contents: "{{ pillar.word | upper }} {{ 'a' | md5 }}"}]}
/srv/wide: {file.managed: [{contents: é}, {encoding: utf-16le}]}
/srv/out: {archive.extracted: [{source: 'salt://files.tar.gz'}]}
END
salt-master -c /top -d

mangrove token -c /top create --relay | sh /given/bootstrap.sh -S -A 127.0.0.1:24506 -i site --token-file -
wait_for_agent
expect True test.ping
salt -c /top -t 60 site state.apply || fail "the states failed"
expect 'ÉTÉ 0cc175b9c0f1b6a831c399e269772661' cmd.run 'cat /srv/word'
expect 4 cmd.run 'wc -c </srv/wide'
expect packed cmd.run 'cat /srv/out/files/é'
expect 0 cmd.run 'env | grep -E "^(LD_|LOCPATH|GCONV|MANGROVE)" | wc -l'
salt -c /top site minion.list | grep -q site || fail "the program cannot run itself"
salt -c /top site http.query http://127.0.0.1:9 2>&1 | grep -qi 'connect' || fail "libcurl is missing"
mangrove topology -c /top

# A second run restarts nothing. With a new setting it does, and the job that ran it still returns.
pids=$(cat /run/mangrove-*.pid)
sh /given/bootstrap.sh "$@" -S -A 127.0.0.1:24506 -i site >/tmp/log 2>&1 || fail "$(cat /tmp/log)"
[ "$(cat /run/mangrove-*.pid)" = "$pids" ] || fail "a second run restarted a daemon"
expect ended cmd.run 'sh /given/bootstrap.sh -S -A localhost:24506 -i site >/dev/null && echo ended'
[ "$(cat /run/mangrove-*.pid)" != "$pids" ] || fail "a new setting restarted no daemon"
echo "three-tiers: passed"
