# Fails unless the cursor is on a run id. fish quotes the ids.
function __fish_runwatch_runs
    command -q runwatch; or return 1
    command runwatch completions fish -- (commandline --current-process --cut-at-cursor | string collect) 2>/dev/null
end
complete -c runwatch -f -n '__fish_runwatch_runs >/dev/null' -a '(__fish_runwatch_runs)' -d run
complete -c runwatch -l run -x -n '__fish_runwatch_runs >/dev/null' -a '(__fish_runwatch_runs)' -d run
complete -c runwatch -f -n '__fish_runwatch_using_subcommand completions' -a 'bash zsh fish'
