#!/bin/sh
# The bundle's bin/mangrove. It starts the program by the bundle's own loader, and names the
# libraries in an argument, which other programs do not inherit. The path is the real one, so that a
# running process keeps its version through an upgrade. Unless it is reached by a link, it needs
# nothing but the shell.
if [ -L "$0" ]; then
    mangrove_lib=$(readlink -f "$0")
else
    mangrove_lib=$0
fi
case $mangrove_lib in
*/*) mangrove_lib=${mangrove_lib%/*} ;;
*) mangrove_lib=. ;;
esac
mangrove_lib=$(CDPATH='' cd -P "$mangrove_lib/../lib/mangrove" && pwd) || exit
exec "$mangrove_lib/mangrove-ld" --library-path "$mangrove_lib" --argv0 "$0" \
    "$mangrove_lib/mangrove" "$@"
