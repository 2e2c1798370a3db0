# shellcheck shell=bash
# Completion for Mangrove's commands. `mangrove complete` offers only words that need no quoting.

_mangrove() {
    local line=${COMP_LINE:0:COMP_POINT}
    local word=${line##* }
    # Bash replaces only what follows the word's last = or :.
    local kept=${word%"$2"}
    mapfile -t COMPREPLY < <(mangrove complete "$line" 2>/dev/null)
    COMPREPLY=("${COMPREPLY[@]#"$kept"}")
    if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *= ]]; then
        compopt -o nospace
    fi
}

complete -o default -F _mangrove mangrove salt salt-call salt-cp salt-key salt-run salt-ssh \
    salt-master salt-minion salt-syndic
