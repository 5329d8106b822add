# Fails unless the cursor is on a run id. The ids come quoted, and are never expanded here.
_runwatch_runs() {
    local found word
    found=$(command runwatch completions bash -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null) || return 1
    COMPREPLY=()
    while IFS= read -r word; do
        [[ -n $word ]] && COMPREPLY+=("$word")
    done <<< "$found"
    compopt +o default +o bashdefault 2>/dev/null
    return 0
}
