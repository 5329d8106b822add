# Fails unless the cursor is on a run id. compadd quotes the ids.
_runwatch_runs() {
    local found
    local -a runs expl
    found=$(command runwatch completions zsh -- "${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null) || return 1
    runs=(${(f)found})
    _wanted runs expl run compadd -a runs
    return 0
}
