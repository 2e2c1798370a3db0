#!/bin/sh
# Installs Mangrove, and makes this machine a top master, a relay or an agent. A second run changes
# only what its options name, and restarts a daemon only if its program or its config has changed.
set -eu
umask 022
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH
unset SALT_CONFIG_DIR

usage() {
    cat <<'END'
Usage: bootstrap.sh [options]

What to install. With none of these, Mangrove must be there already.
  --package FILE|URL  A .deb or .rpm. Give it twice: mangrove, and mangrove-salt.
  --bundle FILE|URL   The portable bundle, which goes below /opt/mangrove.
  --git URL           Build from this repository, and install below /usr/local.
  --ref NAME          The branch, tag or commit to build.
  --sha256 SUM        Take only files that have one of these sums. A URL needs it, unless https.

What the machine is. With none of -M and -S, an agent.
  -M                  A master, with an agent of its own.
  -S                  A relay: a master below those that -A names, with an agent of its own.
  -N                  No agent.
  -A ADDRESS          A parent, as HOST or HOST:PORT. Repeat it for several.
  -i NAME             The machine's name.
  --token-file FILE   Join tokens from `mangrove token create`, one from each parent. - means
                      standard input. $MANGROVE_JOIN_TOKEN does the same.
  -X                  Enable and start nothing.
  --beside-salt       Leave Salt's names, paths and ports alone: use /etc/mangrove, 4605 and 4606.
END
}

say() {
    printf 'bootstrap: %s\n' "$*"
}

fail() {
    say "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# check TEXT CHARACTERS WHAT. Text that passes is safe between single quotes in YAML.
check() {
    case $1 in
    '' | *[!$2]*) fail "that is not $3" ;;
    esac
}

# Lists hold one item on each line.
newline='
'
packages='' bundle='' repository='' ref=HEAD sums='' parents='' name=''
master=false relay=false agent=true start=true beside=false
tokens=${MANGROVE_JOIN_TOKEN:-}
unset MANGROVE_JOIN_TOKEN # A daemon that starts from here would pass it to its jobs.

take_value() {
    case $1 in
    --package) packages=$packages$2$newline ;;
    --bundle) bundle=$2 ;;
    --git) repository=$2 ;;
    --ref) ref=$2 ;;
    --sha256) sums="$sums $2 " ;;
    --token-file)
        tokens=$(cat -- "$2")
        [ -n "$tokens" ] || fail "$2 holds no token"
        ;;
    -A) check "$2" ']A-Za-z0-9._:%[-' "an address: $2" && parents=$parents$2$newline ;;
    -i) check "$2" 'A-Za-z0-9._:@+-' "a name: $2" && name=$2 ;;
    esac
}

parse() {
    while [ $# -gt 0 ]; do
        case $1 in
        -M) master=true ;;
        -S) master=true relay=true ;;
        -N) agent=false ;;
        -X) start=false ;;
        --beside-salt) beside=true ;;
        -h | --help) usage && exit ;;
        --package | --bundle | --git | --ref | --sha256 | --token-file | -A | -i)
            [ $# -gt 1 ] || fail "$1 needs a value"
            take_value "$1" "$2"
            shift
            ;;
        *) fail "there is no option '$1': see --help" ;;
        esac
        shift
    done
    case ${packages:+1}${bundle:+1}${repository:+1} in
    11*) fail "choose one of --package, --bundle and --git" ;;
    esac
    [ -z "$repository" ] || [ -z "$sums" ] || fail "--sha256 cannot check --git: give a commit as --ref"
    tokens=$(printf '%s' "$tokens" | tr -d '\357\273\277' | tr -s '[:space:]' '\n' | sed '/^$/d')
    [ -z "$tokens" ] || check "$tokens" "A-Za-z0-9._$newline-" "a join token"
    [ -z "$parents$tokens" ] || $relay || $agent || fail "with -N, a parent or a token needs -S"
}

# Sets the config folder, as the program itself finds it. A real Salt's names are never taken.
choose_folder() {
    if $beside || [ -d /etc/mangrove ]; then etc=/etc/mangrove; else etc=/etc/salt; fi
    for program in salt-call salt-master salt-minion; do
        if path=$(command -v $program) && [ "$(basename "$(readlink -f "$path")")" != mangrove ]; then
            [ $etc != /etc/salt ] || fail "Salt is installed ($path): remove it, or use --beside-salt"
            beside=true
        fi
    done
}

## Installing

# fetch FILE|URL DESTINATION
fetch() {
    case $1 in
    *://*)
        [ "${1%%://*}" = https ] || [ -n "$sums" ] || fail "$1 is not https, so it needs --sha256"
        # Without a checksum, a redirect must not lead away from https.
        if has curl; then
            curl -fsSL --proto-redir "=https${sums:+,http}" -o "$2" -- "$1"
        elif [ -n "$sums" ]; then
            wget -qO "$2" -- "$1"
        else
            log=$(wget -S -O "$2" -- "$1" 2>&1) && ! echo "$log" | grep -qiE '^ *location: *(http|ftp):'
        fi
        ;;
    *) cp -- "$1" "$2" ;;
    esac || fail "cannot get $1"
    case $sums in
    '' | *" $(sha256sum <"$2" | cut -c1-64) "*) ;;
    *) fail "the SHA-256 sum of $1 is none of those given" ;;
    esac
}

apt_install() {
    apt-get -qq update || say "going on with the lists of packages as they were"
    DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
        -o Dpkg::Options::=--force-confold --no-remove install "$@"
}

install_packages() {
    if has apt-get; then format=deb; else format=rpm; fi
    set --
    for package in $packages; do
        fetch "$package" "$work/$#.$format"
        set -- "$@" "$work/$#.$format"
    done
    if has apt-get; then
        apt_install "$@"
    elif has dnf; then
        dnf -qy install "$@"
    else
        fail "there is neither apt-get nor dnf: use --bundle"
    fi
}

# put FILE MODE [GROUP]: replaces it, in one step, with standard input.
put() {
    mkdir -p "${1%/*}"
    (umask 077 && cat >"$1.new")
    chgrp "${3:-0}" "$1.new"
    chmod "$2" "$1.new"
    mv -f "$1.new" "$1"
}

# What a package would do besides its files.
settle_in() {
    if ! id mangrove >/dev/null 2>&1; then
        if has useradd; then
            useradd --system --user-group --home-dir /var/lib/mangrove --shell /bin/false mangrove
        elif has adduser; then # BusyBox's
            addgroup -S mangrove
            adduser -S -H -G mangrove -h /var/lib/mangrove -s /bin/false mangrove
        fi
    fi
    if [ ! -d /var/lib/mangrove ] && id mangrove >/dev/null 2>&1; then # An agent needs no user.
        mkdir -p /var/lib && mkdir -m 700 /var/lib/mangrove && chown mangrove: /var/lib/mangrove
    fi
    if [ $etc = /etc/salt ]; then rules=salt-common; else rules=mangrove; fi
    [ -e /etc/logrotate.d/$rules ] ||
        put /etc/logrotate.d/$rules 644 </usr/local/share/mangrove/logrotate/$rules
}

# Shows the current bundle's commands, units and pages below /usr/local.
expose_bundle() {
    for file in $(cd /opt/mangrove/current && find bin lib/systemd share ! -type d); do
        case $beside,${file##*/} in
        true,salt | true,salt[-.]* | true,_salt*) continue ;;
        esac
        mkdir -p "/usr/local/${file%/*}"
        if [ "$file" = bin/mangrove ]; then
            ln -sfn "/opt/mangrove/current/$file" "/usr/local/$file"
        else
            cp -fP "/opt/mangrove/current/$file" "/usr/local/$file"
        fi
    done
}

# A daemon or a job needs its own version's folder for as long as it runs.
prune_bundles() {
    in_use=$(find /proc -maxdepth 2 -name exe -exec ls -l {} + 2>/dev/null) || true
    find "${1%/*}" -mindepth 1 -maxdepth 1 -type d -name '[0-9]*' | while read -r folder; do
        case "$in_use $1/ $2/" in
        *"$folder/"*) ;;
        *) rm -rf "$folder" ;;
        esac
    done
}

install_bundle() {
    fetch "$bundle" "$work/bundle.tar.gz"
    unpacked=/opt/mangrove/unpacking
    rm -rf $unpacked
    mkdir -p $unpacked
    tar -xzf "$work/bundle.tar.gz" -C $unpacked --strip-components 1 || fail "cannot unpack $bundle"
    $unpacked/bin/mangrove --version >/dev/null || fail "$bundle does not run on this machine"
    target=$(cd -P /opt/mangrove && pwd)/$(cat $unpacked/ID)
    previous=$(readlink /opt/mangrove/current) || true
    if [ -d "$target" ]; then rm -rf $unpacked; else mv $unpacked "$target"; fi
    if [ "$target" != "$previous" ]; then
        ln -sfn "$target" /opt/mangrove/current
        prune_bundles "$target" "$previous"
    fi
    expose_bundle
    settle_in
}

install_from_git() {
    if ! has git || ! has make; then
        has apt-get || fail "--git needs git and make"
        apt_install --no-install-recommends ca-certificates git make
    fi
    checkout=/usr/local/src/mangrove
    [ ! -d "$repository" ] || repository=$(cd "$repository" && pwd)
    git -c init.defaultBranch=main init -q $checkout
    git -C $checkout fetch -q -- "$repository" "$ref"
    git -C $checkout checkout -q --detach FETCH_HEAD
    make -C $checkout all
    cmake --build $checkout/build --target manual
    cmake --install $checkout/build --prefix /usr/local --component core >/dev/null
    $beside || cmake --install $checkout/build --prefix /usr/local --component salt >/dev/null
    settle_in
}

## Configuring

# put_list FILE KEY ITEMS [MODE [GROUP]]. printf is the shell's own, so no process shows a token.
put_list() {
    for item in $3; do
        printf "  - '%s'\n" "$item"
    done | { echo "$2:" && cat; } | put "$etc/$1" "${4:-644}" "${5:-0}"
}

# lines_for ROLE KEY [FILE]: the lines that set it, in the order in which they count, but for FILE's.
lines_for() {
    included=$(find "$etc/$1.d" -maxdepth 1 -name '*.conf' ! -name "${3:-}" 2>/dev/null | sort)
    for file in $etc/$1 $included; do
        [ ! -f "$file" ] || { tr -d '\357\273\277' <"$file" && echo; }
    done | grep "^$2 *:"
}

# setting ROLE KEY: its value, if that is one word.
setting() {
    lines_for "$@" | tail -n 1 | sed 's/^[^:]*://; s/[[:space:]]#.*//' | tr -d "\"'[:space:]"
}

own_address() {
    host=$(setting master interface) port=$(setting master ret_port)
    case $host in
    '' | 0.0.0.0) host=127.0.0.1 ;;
    ::) host='[::1]' ;;
    *:*) host="[$host]" ;;
    esac
    echo "$host${port:+:$port}"
}

# Has the agent here join the master here, unless it has done so or has been given another.
join_own_master() {
    ! lines_for minion master 99-own-master.conf >/dev/null || return 0
    put_list minion.d/99-own-master.conf master "$(own_address)"
    own_name=$(mangrove call --local grains.get id --out=newline_values_only)
    mangrove key --list=accepted --out=json | grep -qF "\"$own_name\"" && return
    own_token=$(mangrove token create --name "$own_name" --ttl 7d)
    put_list minion.d/99-join-token.conf join_token "$own_token" 600
}

# set_parents ROLE KEY MODE GROUP. The last two are for the file of tokens.
set_parents() {
    addresses=$1.d/99-master-address.conf token_file=$1.d/99-join-token.conf
    before=$(cat "$etc/$addresses" 2>/dev/null) || true
    [ -z "$parents" ] || put_list "$addresses" "$2" "$parents"
    if [ -n "$tokens" ]; then
        put_list "$token_file" join_token "$tokens" "$3" "$4"
    elif [ -e "$etc/$token_file" ] && [ "$(cat "$etc/$addresses" 2>/dev/null)" != "$before" ]; then
        say "warning: to join a new parent, give its token or remove $etc/$token_file"
    fi
}

configure_master() {
    lines_for master order_masters >/dev/null ||
        echo 'order_masters: True' | put $etc/master.d/99-order-masters.conf 644
    $relay || return 0
    # The master reads its config again after it has given up root.
    user=$(setting master user)
    set_parents master syndic_master 640 "$(id -g "${user:-mangrove}")"
    lines_for master syndic_master >/dev/null || fail "a relay needs a parent: give -A"
}

configure_agent() {
    if $relay || { $master && [ -z "$parents" ]; }; then
        join_own_master
    else
        [ -z "$parents" ] || rm -f $etc/minion.d/99-own-master.conf
        set_parents minion master 600 0
    fi
}

set_name() {
    if $agent; then id=$(setting minion id); else id=$(setting master id); fi
    [ "${id:-$name}" = "$name" ] || fail "the config has the id $id: change that, or drop -i"
    printf '%s\n' "$name" | put $etc/minion_id 644
}

configure() {
    prefix=$(dirname "$(dirname "$(command -v mangrove)")")
    mkdir -p $etc
    for role in master minion; do
        ! $beside || [ -e $etc/$role ] || put $etc/$role 644 <"$prefix/share/mangrove/beside-salt/$role"
    done
    [ -z "$name" ] || set_name
    if $master; then configure_master; fi
    if $agent; then configure_agent; fi
}

## Starting

# fingerprint ROLE: it changes when that daemon's program or config does.
fingerprint() {
    {
        program=$(command -v mangrove) && readlink -f "$program" && cat "$program"
        find "$etc/$1" "$etc/$1.d" $etc/minion_id -type f | sort | while read -r file; do
            cat "$file"
        done
    } 2>/dev/null | sha256sum
}

is_running() {
    pid=$(cat "/run/mangrove-$1.pid" 2>/dev/null) && grep -qs mangrove "/proc/$pid/cmdline"
}

# start_daemon ROLE FINGERPRINT_BEFORE
start_daemon() {
    if [ "$(fingerprint "$1")" = "$2" ]; then verb=start; else verb=restart; fi
    if [ -d /run/systemd/system ]; then
        systemctl daemon-reload
        systemctl -q enable "mangrove-$1"
        systemctl $verb "mangrove-$1"
        return
    fi
    if is_running "$1"; then
        [ $verb = restart ] || return 0
        kill "$pid" # Its successor waits for it.
    fi
    say "there is no systemd, so the $1 starts now, but not at boot"
    if [ "$1" = master ]; then set -- master --default-user mangrove; else set -- minion; fi
    (cd / && mangrove "$@" --daemon --pid-file "/run/mangrove-$1.pid")
}

main() {
    IFS=$newline
    set -f
    parse "$@"
    [ "$(id -u)" = 0 ] || fail "this needs root"
    choose_folder
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    chmod 755 "$work" # apt reads packages as a user of its own.
    master_before=$(fingerprint master) agent_before=$(fingerprint minion)

    [ -z "$packages" ] || install_packages
    [ -z "$bundle" ] || install_bundle
    [ -z "$repository" ] || install_from_git
    has mangrove || fail "Mangrove is not installed: give --package, --bundle or --git"
    configure
    if $start && $master; then start_daemon master "$master_before"; fi
    if $start && $agent; then start_daemon minion "$agent_before"; fi
    say "$(mangrove --version) is set up in $etc"
}

# Nothing runs until the whole script has arrived.
main "$@"
