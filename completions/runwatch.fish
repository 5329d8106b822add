# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_runwatch_global_optspecs
    string join \n config= o/output= json color= db= h/help V/version
end

function __fish_runwatch_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_runwatch_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_runwatch_using_subcommand
    set -l cmd (__fish_runwatch_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c runwatch -n "__fish_runwatch_needs_command" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_needs_command" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_needs_command" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_needs_command" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_needs_command" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_needs_command" -s V -l version -d 'Print version'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "status" -d 'Show how one run is doing and what to do next, or the whole fleet'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "history" -d 'Show what happened: progress and decisions as one timeline'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "stalled" -d 'List what needs attention, worst first; made for cron and monitors'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "reconcile" -d 'Settle side effects whose outcome is unknown'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "lease" -d 'Show who holds a run, take it away, or give it more time'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "pause" -d 'Hold a run until someone resumes it'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "resume" -d 'Requeue a PAUSED run, or a BLOCKED one that has no owner'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "cancel" -d 'End a run for good'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "retry" -d 'Enqueue a successor of a FAILED or CANCELLED run'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "watch" -d 'Run the watchdog: recover what is safe, and page for the rest'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "ack" -d 'Silence one of the watchdog\'s incidents for a while, or list them'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "policy" -d 'Show or change the thresholds by which runs are judged'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "enqueue" -d 'Add a run for a worker to claim, and print its id'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "worker" -d 'Record a worker\'s claims, heartbeats, progress and effects'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "init" -d 'Create a run database, or adopt one that your own workers made'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "map" -d 'Print the mapping by which a database is read, or draft one for tables of your own'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "doctor" -d 'Check a database, and say from its data whether the fleet can be trusted'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "snapshot" -d 'Copy a live database to a file that remembers when it was taken'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "prune" -d 'Remove old finished runs and most old heartbeats; a preview, unless --yes'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "demo" -d 'Build a made-up fleet, and show what runwatch makes of it'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "completions" -d 'Print a shell\'s completion script, or write the man pages'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "schema" -d 'Print the JSON Schema of -o json and -o jsonl'
complete -c runwatch -n "__fish_runwatch_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l since -d 'Also list the runs that finished since then, such as 2h or "2026-08-18 03:12" (UTC)' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l limit -d 'The most finished runs to list, newest first' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l interval -d 'The pause between two reads of --watch' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l slots -d 'How many runs the fleet can work on at once' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l min-sources -d 'Finding fewer databases than this is an incomplete read' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l timeout -d 'How long to wait for each database [default: 20s]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l forget -d 'Stop missing a database that was removed from its glob on purpose; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l at -d 'Look at a past moment, such as 03:12, "45m ago" or "2026-08-18 03:12" (UTC)' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l stall-after -d 'No progress for longer than this is a stall' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l beat-every -d 'The heartbeat interval of a worker that declared none' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l down-after -d 'Missed heartbeats until a worker is down' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l wait-after -d 'BLOCKED or PAUSED for longer than this is overdue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l max-claims -d 'Claims with nothing new until a run is churning' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l loop-window -d 'Repeats in a row that make a loop' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l max-deadline -d 'Cap on a worker\'s deadline, from its last progress' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l ignore-kinds -d 'Kinds in others\' logs that are not progress, such as \'word:retry,ping*\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l ignore-keys -d 'Members of a detail that are noise, such as \'*duration*,attempt\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l max-failures -d 'Failed runs in a row until a queue is failing' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l max-age -d 'A run that has begun and is older than this is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l max-steps -d 'A run with more steps is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l max-tokens -d 'A run that has spent more tokens is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l max-subruns -d 'A run with more descendants is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -s w -l watch -d 'Read again and again, and redraw in place, until Ctrl-C'
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l all -d 'Show every row of a long list (JSON always does)'
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l since -d 'Only events from this time on, such as 03:12, 45m or yesterday' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l until -d 'Only events up to this time' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l timeout -d 'How long to wait for each database to answer [default: 20s]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l run -d 'Only events of these runs' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l worker -d 'Only events of this worker\'s leases' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l actor -d 'Only acts of this operator, worker or watchdog' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l kind -d 'Only this kind of event or this action, such as failed or revoke' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l type -d 'Only events of one log' -r -f -a "progress\t'Events of the progress log'
audit\t'Claims, steps, and acts of operators and the watchdog'
state\t'Changes of state that an engine made'
transcript\t'Prompts, calls, errors and waits, with --db agents:'"
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l at -d 'Look at a past moment, such as 03:12, "45m ago" or "2026-08-18 03:12" (UTC)' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l stall-after -d 'No progress for longer than this is a stall' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l beat-every -d 'The heartbeat interval of a worker that declared none' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l down-after -d 'Missed heartbeats until a worker is down' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l wait-after -d 'BLOCKED or PAUSED for longer than this is overdue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l max-claims -d 'Claims with nothing new until a run is churning' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l loop-window -d 'Repeats in a row that make a loop' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l max-deadline -d 'Cap on a worker\'s deadline, from its last progress' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l ignore-kinds -d 'Kinds in others\' logs that are not progress, such as \'word:retry,ping*\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l ignore-keys -d 'Members of a detail that are noise, such as \'*duration*,attempt\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l max-failures -d 'Failed runs in a row until a queue is failing' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l max-age -d 'A run that has begun and is older than this is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l max-steps -d 'A run with more steps is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l max-tokens -d 'A run that has spent more tokens is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l max-subruns -d 'A run with more descendants is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l tree -d 'Show the run and all of its subruns as one timeline'
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -s f -l follow -d 'Go on printing events as they are recorded'
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l report -d 'Report on what hit the fleet, and list no events (-o markdown always does)'
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l all -d 'Show every event, and fold none (JSON always does)'
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand history" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l textfile -d 'With -o prometheus, replace this .prom file in one step instead of printing' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l slots -d 'How many runs the fleet can work on at once' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l min-sources -d 'Finding fewer databases than this is an incomplete read' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l timeout -d 'How long to wait for each database [default: 20s]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l forget -d 'Stop missing a database that was removed from its glob on purpose; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l at -d 'Look at a past moment, such as 03:12, "45m ago" or "2026-08-18 03:12" (UTC)' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l stall-after -d 'No progress for longer than this is a stall' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l beat-every -d 'The heartbeat interval of a worker that declared none' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l down-after -d 'Missed heartbeats until a worker is down' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l wait-after -d 'BLOCKED or PAUSED for longer than this is overdue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l max-claims -d 'Claims with nothing new until a run is churning' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l loop-window -d 'Repeats in a row that make a loop' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l max-deadline -d 'Cap on a worker\'s deadline, from its last progress' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l ignore-kinds -d 'Kinds in others\' logs that are not progress, such as \'word:retry,ping*\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l ignore-keys -d 'Members of a detail that are noise, such as \'*duration*,attempt\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l max-failures -d 'Failed runs in a row until a queue is failing' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l max-age -d 'A run that has begun and is older than this is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l max-steps -d 'A run with more steps is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l max-tokens -d 'A run that has spent more tokens is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l max-subruns -d 'A run with more descendants is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l all -d 'Show every row of a long list (JSON always does)'
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand stalled" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l outcome -d 'What you found' -r -f -a "applied\t'It happened'
not-applied\t'It certainly did not happen'
inconclusive\t'The search proved neither'"
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l probe -d 'A shell command that finds out: it gets the effect as JSON on standard input, and must exit 0 and print `applied` or `not-applied`; anything else is inconclusive. It must not print `not-applied` when its own search failed, or while a request may be on its way' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l probe-timeout -d 'How long a probe may take' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l effect -d 'Which effect, where the run has several' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l evidence -d 'What proves it, such as the provider\'s id for the charge' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l step -d 'The step that happened, on an engine that can then skip it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l result -d 'What that step would have returned: JSON, @FILE or -' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l step-number -d 'The engine\'s number for that step; needed only if runwatch asks for it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l then -d 'Where the run goes once nothing is open; without --step, `applied` needs it for the unnamed effect' -r -f -a "requeue\t''
pause\t''
cancel\t''
succeed\t''
fail\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l reason -d 'Why; required, and kept in the audit log' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l actor -d 'Who acts [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l expect -d 'Act only if the run still has this fence, as `status` printed it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l list -d 'Only list a run\'s effects, even on a terminal'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l unnamed -d 'The effect with no key: whatever an interrupted run did without recording it'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l owner-stopped -d 'Vouch that the old worker can no longer act. `not-applied` needs this unless its process has ended or, for what a person found, its heartbeats have stopped'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l amend -d 'Correct an outcome that was recorded, or settle a conflict; the old record stays'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l all -d 'Show every row of a long list (JSON always does)'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -s y -l yes -d 'Do not ask; without --expect, act on the run as it then stands'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l dry-run -d 'Show what would happen, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand reconcile" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -f -a "show" -d 'Show one run\'s lease, or every lease that is held'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -f -a "revoke" -d 'Fence the owner out and requeue the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -f -a "extend" -d 'Grant a slow run a deadline, before which it is not stalled'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and not __fish_seen_subcommand_from show revoke extend help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l slots -d 'How many runs the fleet can work on at once' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l min-sources -d 'Finding fewer databases than this is an incomplete read' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l timeout -d 'How long to wait for each database [default: 20s]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l forget -d 'Stop missing a database that was removed from its glob on purpose; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l at -d 'Look at a past moment, such as 03:12, "45m ago" or "2026-08-18 03:12" (UTC)' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l stall-after -d 'No progress for longer than this is a stall' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l beat-every -d 'The heartbeat interval of a worker that declared none' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l down-after -d 'Missed heartbeats until a worker is down' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l wait-after -d 'BLOCKED or PAUSED for longer than this is overdue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l max-claims -d 'Claims with nothing new until a run is churning' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l loop-window -d 'Repeats in a row that make a loop' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l max-deadline -d 'Cap on a worker\'s deadline, from its last progress' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l ignore-kinds -d 'Kinds in others\' logs that are not progress, such as \'word:retry,ping*\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l ignore-keys -d 'Members of a detail that are noise, such as \'*duration*,attempt\'' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l max-failures -d 'Failed runs in a row until a queue is failing' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l max-age -d 'A run that has begun and is older than this is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l max-steps -d 'A run with more steps is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l max-tokens -d 'A run that has spent more tokens is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l max-subruns -d 'A run with more descendants is over budget' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l all -d 'Show every row of a long list (JSON always does)'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l limit -d 'At most this many of the chosen runs, worst first' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l reason -d 'Why; required, and kept in the audit log' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l actor -d 'Who acts [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l expect -d 'Act only if the run still has this fence, as `status` printed it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l retry-safe -d 'Vouch that doing the interrupted work again is harmless'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l owner-stopped -d 'Vouch that the old worker can no longer act; an engine that would not fence it out needs this'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l force -d 'Act though the run looks healthy, or its row cannot be understood'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -s y -l yes -d 'Do not ask; without --expect, act on the run as it then stands'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l dry-run -d 'Show what would happen, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from revoke" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l for -d 'How long from now, such as 30m' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l reason -d 'Why; required, and kept in the audit log' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l actor -d 'Who acts [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l expect -d 'Act only if the run still has this fence, as `status` printed it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -s y -l yes -d 'Do not ask; without --expect, act on the run as it then stands'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l dry-run -d 'Show what would happen, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from extend" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from help" -f -a "show" -d 'Show one run\'s lease, or every lease that is held'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from help" -f -a "revoke" -d 'Fence the owner out and requeue the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from help" -f -a "extend" -d 'Grant a slow run a deadline, before which it is not stalled'
complete -c runwatch -n "__fish_runwatch_using_subcommand lease; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l limit -d 'At most this many of the chosen runs, worst first' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l reason -d 'Why; required, and kept in the audit log' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l actor -d 'Who acts [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l expect -d 'Act only if the run still has this fence, as `status` printed it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l retry-safe -d 'Vouch that doing the interrupted work again is harmless'
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l tree -d 'Also act on the run\'s live descendants, even those that move or are added meanwhile'
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l force -d 'Act though the run looks healthy, or its row cannot be understood'
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -s y -l yes -d 'Do not ask; without --expect, act on the run as it then stands'
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l dry-run -d 'Show what would happen, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand pause" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l answer -d 'For a run that asked a question; handed to the workers that claim it: JSON, @FILE or -' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l app-version -d 'Instead move a QUEUED run to this version of the application, on an engine such as DBOS whose workers take only the runs of their own version' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l limit -d 'At most this many of the chosen runs, worst first' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l reason -d 'Why; required, and kept in the audit log' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l actor -d 'Who acts [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l expect -d 'Act only if the run still has this fence, as `status` printed it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l retry-safe -d 'Vouch that doing an applied effect again is harmless; needed if that effect has no key'
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l owner-stopped -d 'Vouch that the old worker can no longer act; an engine that would not fence it out needs this'
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l force -d 'Act though the run looks healthy, or its row cannot be understood'
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -s y -l yes -d 'Do not ask; without --expect, act on the run as it then stands'
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l dry-run -d 'Show what would happen, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand resume" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l limit -d 'At most this many of the chosen runs, worst first' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l reason -d 'Why; required, and kept in the audit log' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l actor -d 'Who acts [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l expect -d 'Act only if the run still has this fence, as `status` printed it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l tree -d 'Also act on the run\'s live descendants, even those that move or are added meanwhile'
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l force -d 'Act though the run looks healthy, or its row cannot be understood'
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -s y -l yes -d 'Do not ask; without --expect, act on the run as it then stands'
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l dry-run -d 'Show what would happen, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand cancel" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l since -d 'Only runs that ended since then, such as 2h or "2026-08-18 03:12" (UTC)' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l verdict -d 'Only runs with this verdict; repeatable' -r -f -a "needs_reconcile\t''
unreadable\t''
dead\t''
parked\t''
looping\t''
stalled\t''
churning\t''
overdue\t''
over_budget\t''
waiting\t''
ok\t''
queued\t''
done\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l state -d 'Only runs in this state; repeatable' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l worker -d 'Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l queue -d 'Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l limit -d 'At most this many of the chosen runs, worst first' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l reason -d 'Why; required, and kept in the audit log' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l actor -d 'Who acts [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l expect -d 'Act only if the run still has this fence, as `status` printed it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l retry-safe -d 'Vouch that doing the interrupted work again is harmless'
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l force -d 'Act though the run looks healthy, or its row cannot be understood'
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -s y -l yes -d 'Do not ask; without --expect, act on the run as it then stands'
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l dry-run -d 'Show what would happen, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand retry" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l interval -d 'The time between passes [default: 30s]. --once learns it from its earlier passes; give it there to have `stalled` report a schedule that has stopped' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l name -d 'Its name in the database [default: this host, and a digest of its sources]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l forget -d 'Stop missing a source that was removed on purpose; repeatable' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l backlog -d 'Deal with the notifications that were not delivered, and exit' -r -f -a "resend\t'Have the next pass try them all again'
discard\t'Remove them unsent'"
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l receiver -d 'With --backlog, only those of this receiver' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l slots -d 'How many runs the fleet can work on at once' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l min-sources -d 'Finding fewer databases than this is an incomplete read' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l timeout -d 'How long to wait for each database [default: 20s]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l once -d 'Make one pass and exit: 0, or 3 if anything could not be read or written'
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l dry-run -d 'Say what would be done; write nothing, run no command and send nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l retire -d 'Remove the record of a watchdog that will not come back, and exit'
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l test -d 'Send each receiver a test notification, say what came back, and exit: 0, or 3 if any failed'
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand watch" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -l for -d 'For how long, such as 2h' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -l reason -d 'Why' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -l actor -d 'Who silences it [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand ack" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -f -a "show" -d 'List the stored settings, and then every key with its value and meaning'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -f -a "suggest" -d 'Propose stall_after and the budgets from the runs that succeeded; changes nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -f -a "set" -d 'Store settings'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -f -a "unset" -d 'Remove stored settings, so that the wider or default value holds again'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and not __fish_seen_subcommand_from show suggest set unset help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -l queue -d 'For the runs of this queue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -l state -d 'For runs in this state' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from suggest" -l queue -d 'Only for this queue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from suggest" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from suggest" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from suggest" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from suggest" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from suggest" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from suggest" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -l queue -d 'For the runs of this queue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -l state -d 'For runs in this state' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -l actor -d 'Who changes it [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from set" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -l queue -d 'For the runs of this queue' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -l state -d 'For runs in this state' -r -f -a "queued\t''
planning\t''
executing\t''
verifying\t''
stalled\t''
blocked\t''
unknown\t''
paused\t''
succeeded\t''
failed\t''
cancelled\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -l actor -d 'Who changes it [default: your login name]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from unset" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from help" -f -a "show" -d 'List the stored settings, and then every key with its value and meaning'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from help" -f -a "suggest" -d 'Propose stall_after and the budgets from the runs that succeeded; changes nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from help" -f -a "set" -d 'Store settings'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from help" -f -a "unset" -d 'Remove stored settings, so that the wider or default value holds again'
complete -c runwatch -n "__fish_runwatch_using_subcommand policy; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l queue -d 'The queue to put it in' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l parent -d 'Make it a subrun of this run, which then waits for it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l payload -d 'Handed to the worker that claims it: JSON, @FILE or -' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l not-before -d 'Hold it for a duration, or until a time, which needs a zone unless this machine is on UTC' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand enqueue" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "exec" -d 'Run a command as a watched worker: claim a run, send heartbeats, and finish the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "hook" -d 'Record a session of Claude Code, Codex CLI or Gemini CLI, from its hooks'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "serve" -d 'Take a worker\'s commands as JSON lines, and send its heartbeats while the pipe is open'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "client" -d 'Print a client for `worker serve`: one typed file that needs only the standard library'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "claim" -d 'Take a queued run under a new token'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "beat" -d 'Say that a worker is alive; this is never progress'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "progress" -d 'Record confirmed work: a boundary that the run could resume from'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "step" -d 'Say what the run is doing now; this is never progress'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "block" -d 'Wait for someone, keeping the lease'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "unblock" -d 'Go back to work after a block'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "release" -d 'Give the run back for a later try'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "finish" -d 'End the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "effect" -d 'Record a side effect, so that it is never repeated'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and not __fish_seen_subcommand_from exec hook serve client claim beat progress step block unblock release finish effect help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l worker -d 'Who claims' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l queue -d 'Only from this queue [default: any]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l phase -d 'Where a first claim starts; a later one resumes where the run left off' -r -f -a "planning\t'Deciding what to do'
executing\t'Doing it'
verifying\t'Checking what was done'"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l beat-every -d 'How often to send a heartbeat [default: the policy\'s beat_every]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l run -d 'This run, which is enqueued if it does not exist [default: the next that is due]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l parent -d 'If --run has to be enqueued, make it a subrun of this run' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l retry-in -d 'Hold a run back for this long after exit 75, or after its agent\'s rate limit' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l grace -d 'How long the command has between TERM and KILL' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l retry-safe -d 'Vouch that the work may be interrupted and done again without harm'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l loop -d 'Keep claiming, with a pause that grows to 10s while nothing succeeds, until signalled'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from exec" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -l agent -d 'Which agent calls it' -r -f -a "claude-code\t'Claude Code'
codex\t'Codex CLI'
gemini\t'Gemini CLI'"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -l queue -d 'The queue of the runs that it makes, so that they can have a policy of their own' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -l print-settings -d 'Print the block to merge into ~/.claude/settings.json, ~/.codex/hooks.json or ~/.gemini/settings.json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from hook" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l worker -d 'Who claims' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l queue -d 'Only from this queue [default: any]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l phase -d 'Where a first claim starts; a later one resumes where the run left off' -r -f -a "planning\t'Deciding what to do'
executing\t'Doing it'
verifying\t'Checking what was done'"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l beat-every -d 'How often to send a heartbeat [default: the policy\'s beat_every]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l retry-safe -d 'Vouch that the work may be interrupted and done again without harm'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from serve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from client" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from client" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from client" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from client" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from client" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from client" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l worker -d 'Who claims' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l queue -d 'Only from this queue [default: any]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l run -d 'This run [default: the next that is due]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l phase -d 'Where a first claim starts; a later one resumes where the run left off. `planning` says that the worker changes nothing outside until it moves on, so the run is requeued if the worker dies. Left out, the run is PLANNING too, but is taken to have acted' -r -f -a "planning\t'Deciding what to do'
executing\t'Doing it'
verifying\t'Checking what was done'"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l beat-every -d 'How often the worker will send a heartbeat, or `never` [default: the policy\'s beat_every]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l incarnation -d 'Names this start of the worker, so that heartbeats after a restart do not keep an old lease alive' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l session -d 'The id of the agent\'s session that will work on the run, as `worker hook` records it' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l retry-safe -d 'Vouch that the work may be interrupted and done again without harm'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from claim" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l worker -d 'The worker that is alive' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l seq -d 'A heartbeat whose number is not above the incarnation\'s last is ignored [default: the next]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l incarnation -d 'The same as on the claim' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l state -d 'The work in hand; the next worker is told it if this one dies' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from beat" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l token -d 'The token that its claim gave' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l kind -d 'What was confirmed' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l detail -d 'JSON, @FILE or -' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l key -d 'Makes it safe to send twice: the same event under the same key is stored once' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l to -d 'Move to this working state as well' -r -f -a "planning\t'Deciding what to do'
executing\t'Doing it'
verifying\t'Checking what was done'"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from progress" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l token -d 'The token that its claim gave' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l tool -d 'What is being called' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l deadline -d 'The step may take this long before the run is stalled' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l pid -d 'The process that does it, on this host' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l retry -d 'The same call failed, and this is another try. The watchdog parks a stalled run that has reported more than retry_budget of these, so leave it out when polling'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from step" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l token -d 'The token that its claim gave' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l reason -d 'What it waits for' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l next-action -d 'What someone must do' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l on -d 'The run that it waits for; it is stalled if it does not go on once that has ended' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l needs-answer -d 'Once the worker has released it, it resumes only with `resume --answer`'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from block" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from unblock" -l token -d 'The token that its claim gave' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from unblock" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from unblock" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from unblock" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from unblock" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from unblock" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from unblock" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -l token -d 'The token that its claim gave' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -l reason -d 'Why' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -l retry-in -d 'Hold it back for this long' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from release" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -l token -d 'The token that its claim gave' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -l outcome -d 'How it ended' -r -f -a "succeeded\t'The work is done'
failed\t'The work cannot be done, and another try would not help'"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -l detail -d 'JSON, @FILE or -' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from finish" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -f -a "run" -d 'Record the intent, run a command, and record the outcome'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -f -a "begin" -d 'Record the intent, before acting'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -f -a "end" -d 'Record the outcome, after acting'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from effect" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "exec" -d 'Run a command as a watched worker: claim a run, send heartbeats, and finish the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "hook" -d 'Record a session of Claude Code, Codex CLI or Gemini CLI, from its hooks'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "serve" -d 'Take a worker\'s commands as JSON lines, and send its heartbeats while the pipe is open'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "client" -d 'Print a client for `worker serve`: one typed file that needs only the standard library'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "claim" -d 'Take a queued run under a new token'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "beat" -d 'Say that a worker is alive; this is never progress'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "progress" -d 'Record confirmed work: a boundary that the run could resume from'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "step" -d 'Say what the run is doing now; this is never progress'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "block" -d 'Wait for someone, keeping the lease'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "unblock" -d 'Go back to work after a block'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "release" -d 'Give the run back for a later try'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "finish" -d 'End the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "effect" -d 'Record a side effect, so that it is never repeated'
complete -c runwatch -n "__fish_runwatch_using_subcommand worker; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l from -d 'Load this SQLite database or snapshot into an empty database, with claims on hold, leases revoked and tokens raised' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l dry-run -d 'Show what would be added, and change nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l alongside -d 'Create the run tables in a SQLite file that holds other tables'
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l accept-deleted -d 'Stop reporting the live runs that were deleted from agent_runs'
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand init" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand map" -l table -d 'Draft from this table [default: the likeliest]' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand map" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand map" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand map" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand map" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand map" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand map" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand doctor" -l timeout -d 'How long to wait for each database' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand doctor" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand doctor" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand doctor" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand doctor" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand doctor" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand snapshot" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand snapshot" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand snapshot" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand snapshot" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand snapshot" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand snapshot" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l older-than -d 'Leave alone whatever happened within this long' -r
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l archive -d 'Write each row to this new file, as JSON lines, before it is removed' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l beats-only -d 'Remove only heartbeats, and leave the runs'
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -s y -l yes -d 'Remove them'
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l dry-run -d 'Only preview, even with --yes'
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand prune" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand demo" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand demo" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand demo" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand demo" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand demo" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand demo" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand completions" -l man -d 'Write a man page for each command into this folder' -r -f -a "(__fish_complete_directories)"
complete -c runwatch -n "__fish_runwatch_using_subcommand completions" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand completions" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand completions" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand completions" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand completions" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand completions" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand schema" -l db -d 'A path, a glob, a URL, or agents: [env: RUNWATCH_DB]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand schema" -l config -d 'Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]' -r -F
complete -c runwatch -n "__fish_runwatch_using_subcommand schema" -s o -l output -d 'Output format' -r -f -a "table\t''
json\t''
jsonl\t''
nagios\t''
prometheus\t''
markdown\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand schema" -l color -d 'When to use colour; auto obeys NO_COLOR' -r -f -a "auto\t''
always\t''
never\t''"
complete -c runwatch -n "__fish_runwatch_using_subcommand schema" -l json -d 'Short for -o json'
complete -c runwatch -n "__fish_runwatch_using_subcommand schema" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "status" -d 'Show how one run is doing and what to do next, or the whole fleet'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "history" -d 'Show what happened: progress and decisions as one timeline'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "stalled" -d 'List what needs attention, worst first; made for cron and monitors'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "reconcile" -d 'Settle side effects whose outcome is unknown'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "lease" -d 'Show who holds a run, take it away, or give it more time'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "pause" -d 'Hold a run until someone resumes it'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "resume" -d 'Requeue a PAUSED run, or a BLOCKED one that has no owner'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "cancel" -d 'End a run for good'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "retry" -d 'Enqueue a successor of a FAILED or CANCELLED run'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "watch" -d 'Run the watchdog: recover what is safe, and page for the rest'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "ack" -d 'Silence one of the watchdog\'s incidents for a while, or list them'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "policy" -d 'Show or change the thresholds by which runs are judged'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "enqueue" -d 'Add a run for a worker to claim, and print its id'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "worker" -d 'Record a worker\'s claims, heartbeats, progress and effects'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "init" -d 'Create a run database, or adopt one that your own workers made'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "map" -d 'Print the mapping by which a database is read, or draft one for tables of your own'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "doctor" -d 'Check a database, and say from its data whether the fleet can be trusted'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "snapshot" -d 'Copy a live database to a file that remembers when it was taken'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "prune" -d 'Remove old finished runs and most old heartbeats; a preview, unless --yes'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "demo" -d 'Build a made-up fleet, and show what runwatch makes of it'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "completions" -d 'Print a shell\'s completion script, or write the man pages'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "schema" -d 'Print the JSON Schema of -o json and -o jsonl'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and not __fish_seen_subcommand_from status history stalled reconcile lease pause resume cancel retry watch ack policy enqueue worker init map doctor snapshot prune demo completions schema help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from lease" -f -a "show" -d 'Show one run\'s lease, or every lease that is held'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from lease" -f -a "revoke" -d 'Fence the owner out and requeue the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from lease" -f -a "extend" -d 'Grant a slow run a deadline, before which it is not stalled'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from policy" -f -a "show" -d 'List the stored settings, and then every key with its value and meaning'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from policy" -f -a "suggest" -d 'Propose stall_after and the budgets from the runs that succeeded; changes nothing'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from policy" -f -a "set" -d 'Store settings'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from policy" -f -a "unset" -d 'Remove stored settings, so that the wider or default value holds again'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "exec" -d 'Run a command as a watched worker: claim a run, send heartbeats, and finish the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "hook" -d 'Record a session of Claude Code, Codex CLI or Gemini CLI, from its hooks'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "serve" -d 'Take a worker\'s commands as JSON lines, and send its heartbeats while the pipe is open'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "client" -d 'Print a client for `worker serve`: one typed file that needs only the standard library'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "claim" -d 'Take a queued run under a new token'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "beat" -d 'Say that a worker is alive; this is never progress'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "progress" -d 'Record confirmed work: a boundary that the run could resume from'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "step" -d 'Say what the run is doing now; this is never progress'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "block" -d 'Wait for someone, keeping the lease'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "unblock" -d 'Go back to work after a block'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "release" -d 'Give the run back for a later try'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "finish" -d 'End the run'
complete -c runwatch -n "__fish_runwatch_using_subcommand help; and __fish_seen_subcommand_from worker" -f -a "effect" -d 'Record a side effect, so that it is never repeated'

# Fails unless the cursor is on a run id. fish quotes the ids.
function __fish_runwatch_runs
    command -q runwatch; or return 1
    command runwatch completions fish -- (commandline --current-process --cut-at-cursor | string collect) 2>/dev/null
end
complete -c runwatch -f -n '__fish_runwatch_runs >/dev/null' -a '(__fish_runwatch_runs)' -d run
complete -c runwatch -l run -x -n '__fish_runwatch_runs >/dev/null' -a '(__fish_runwatch_runs)' -d run
complete -c runwatch -f -n '__fish_runwatch_using_subcommand completions' -a 'bash zsh fish'
