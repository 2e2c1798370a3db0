# shellcheck shell=bash disable=SC2034 # The scripts that source this use its variables.
# What build-packages and build-bundle share. Each takes a build folder, in which the targets
# `salt-api` and `manual` are built, and leaves its files in that folder's packages/.
set -euo pipefail
umask 022
export LC_ALL=C

deploy=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(realpath "${1:?name the build folder}")
out=$build/packages
version=$("$build/bin/mangrove" --version | cut -d' ' -f2)
release=${RELEASE:-1}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

# stage COMPONENT PREFIX
stage() {
    cmake --install "$build" --component "$1" --prefix "$2" --strip >/dev/null
}

# The libraries that the programs load on first use. They hold their names as constants.
loaded_libraries() {
    readelf -p .rodata "$build"/bin/mangrove{,-api} |
        grep -aoE '\blib[a-z0-9_.+-]+\.so\.[0-9]+$' | sort -u
}

# link_probe FILE LIBRARY...: an empty program that needs those, for tools that see only links.
link_probe() {
    local libraries=("${@:2}")
    cc -x c - -o "$1" -Wl,--no-as-needed "${libraries[@]/#/-l:}" <<<'int main(void) { return 0; }'
}
