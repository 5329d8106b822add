#!/bin/sh
# Drives the first release and this tree on one SQLite database, as a fleet that upgrades host by
# host does. Needs git, jq and sqlite3. Exits 1 if a case fails.
#
# A case is a function, named in the list at the end. It runs in an empty folder, stops at its first
# failing command, and calls the binaries as `old` and `new`, or as `one` and `other` to be run both
# ways round.
set -eu
release=f86e016d18ed554364a0f097330241adb5b0829a
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
target=$(cargo metadata --no-deps --format-version 1 | jq -er .target_directory)
# Not the usual target folder: Cargo could take the release's build for the tree's own.
kept=$target/versions
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

if [ ! -d "$kept/$release" ]; then
    git archive --prefix="$release/" --output="$work/release.tar" "$release"
    tar -xf "$work/release.tar" -C "$work"
    mkdir -p "$kept" "$work/$release/src/bin"
    mv "$work/$release" "$kept"
fi
# A binary, since an example would build every dev-dependency.
cat >"$work/client.rs" <<'RUST'
use runwatch::{Progress, Worker};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut worker = Worker::connect("runs.db", "client")?;
    let lease = worker.claim()?.ok_or("nothing to claim")?;
    lease.step("render")?;
    lease.progress(Progress::ToolOutcomeConfirmed, &lease.payload())?;
    for key in ["pay", "send"] {
        lease.effect(key, || Ok(println!("{key}")))?;
    }
    Ok(lease.succeed()?)
}
RUST
client=$kept/$release/src/bin/client.rs
cmp -s "$work/client.rs" "$client" || cp "$work/client.rs" "$client"
cargo build --quiet --locked --manifest-path "$kept/$release/Cargo.toml" --target-dir "$kept"
cargo build --quiet

give_up() {
    echo "$1" >&2
    exit 1
}

# call BINARY ARGUMENT...: leaves its answer in the file `answer`.
call() {
    binary=$1
    shift
    echo "$binary $*" >last-call
    "$binary" -o json "$@" >answer
}
old() { call "$kept/debug/runwatch" "$@"; }
new() { call "$target/debug/runwatch" "$@"; }
one() { "$first" "$@"; }
other() { "$second" "$@"; }

# exits CODE COMMAND...
exits() {
    expected=$1 code=0
    shift
    "$@" || code=$?
    [ "$code" = "$expected" ] || give_up "exit $code, not $expected"
}

# holds FILTER: about the last answer.
holds() {
    [ "$(jq "$1" answer)" = true ] || give_up "does not hold: $1"
}

# equal ACTUAL EXPECTED
equal() {
    [ "$1" = "$2" ] || give_up "found \"$1\", not \"$2\""
}

# agree ARGUMENT...: the new answer has all that the old one has. Wording may change.
agree() {
    old "$@"
    mv answer old.json
    new "$@"
    differences=$(jq -c --slurpfile old old.json '. as $new | $old[0]
        | walk(if type == "object" then del(.summary, .message, .hint, .next, .notes, .text) else . end)
        | tostream | select(length == 2) | . as [$path, $value] | ($new | getpath($path)) as $found
        | select($found != $value and ($value != {} or ($found | type) != "object"))
        | {$path, old: $value, new: $found}' answer)
    equal "$differences" ""
}

sql() { sqlite3 -bail runs.db "$1"; }

# pass SECONDS
pass() {
    now=$((now + $1 * 1000))
    printf %s "$now" >clock
}

# start BINARY RUN FLAG...: leaves the run in EXECUTING under token 1.
start() {
    starter=$1 run=$2
    shift 2
    "$starter" enqueue "$run"
    "$starter" worker claim --run "$run" --worker "w-$run" --phase executing "$@"
}

# advance BINARY RUN TOKEN
advance() { "$1" worker progress "$2" --token "$3" --kind tool_outcome_confirmed; }

# Each notice is then a line of the file `told`.
notify() {
    mkdir -p .config/runwatch
    printf '[watch]\nnotify = "cat >> told"\n' >.config/runwatch/config.toml
}

told() { jq -rs 'map("\(.event) \(.code) \(.run_id)") | join(", ")' told; }

a_database_needs_no_new_init() {
    one init
    schema=$(sql .schema)
    start other r
    advance other r 1
    other worker finish r --token 1 --outcome succeeded
    other doctor
    equal "$(sql .schema)" "$schema"
    one status r
    holds '.run.state == "SUCCEEDED" and .run.progress_seq == 2'
}

a_second_init_keeps_the_first_one_working() {
    one init
    start one r
    other init
    advance one r 1
    holds '.run.progress_seq == 1'
    one doctor
}

they_take_turns_under_one_lease() {
    one init
    one enqueue r --payload '{"n": 7}'
    other worker claim --worker w --phase executing
    holds '.token == 1 and .payload.n == 7'
    one worker progress r --token 1 --kind tool_outcome_confirmed --key page-1
    other worker progress r --token 1 --kind tool_outcome_confirmed --key page-1
    holds '.changed == false and .run.progress_seq == 1'
    other worker step r --token 1 --tool fetch --retry
    one worker effect begin r --token 1 --key pay
    holds '.skip == false and .run.current_tool == "fetch"'
    other worker effect end r --token 1 --key pay --outcome applied
    one worker block r --token 1 --reason 'needs approval' --next-action 'approve it'
    holds '.run.state == "BLOCKED" and .run.open_effects == []'
    other worker unblock r --token 1
    holds '.run.state == "EXECUTING" and .run.lease_owner == "w" and .run.lease_token == 1'
    one worker finish r --token 1 --outcome succeeded
    other status r
    holds '.run.state == "SUCCEEDED" and .run.warnings == []'
    agree history r
}

a_revoke_fences_the_others_worker() {
    one init
    start other r --retry-safe
    one lease revoke r --force --reason drill --yes
    exits 4 advance other r 1
    exits 4 other worker effect run r --token 1 --key pay -- touch paid
    [ ! -e paid ] || give_up "it paid under a stale token"
    one status r
    holds '.run.state == "QUEUED" and .run.lease_token == 2 and .run.progress_seq == 0'
}

an_applied_effect_is_skipped() {
    one init
    start one r
    one worker effect run r --token 1 --key pay -- sh -c 'echo paid >> ledger'
    one worker release r --token 1 --reason deploy
    other worker claim --worker next --run r
    other worker effect run r --token "$(jq .token answer)" --key pay -- sh -c 'echo paid >> ledger'
    holds '.skip'
    equal "$(cat ledger)" paid
}

the_policy_is_obeyed() {
    one init
    start other r --beat-every never
    pass 180
    other stalled
    one policy set stall_after=2m
    exits 1 other stalled
    holds '.runs[0].verdict == "stalled"'
    one policy unset stall_after
    other stalled
}

two_watchdogs_recover_once_and_page_once() {
    one init
    notify
    start other r --retry-safe
    for _ in 1 2 3 4 5 6 7 8; do
        pass 60
        one watch --once --interval 1m --name one
        other watch --once --interval 1m --name other
    done
    other history r
    holds '[.events[] | select(.action == "recover") | .after] == [{state: "QUEUED", token: 2}]'
    equal "$(sql 'SELECT count(*) FROM runwatch_incidents')" 1
    equal "$(told)" "opened dead r, resolved dead r"
}

# Triggers read the system's clock, so the binaries do too.
plain_sql_is_recorded_for_the_other() {
    unset RUNWATCH_TEST_CLOCK
    stamp="strftime('%Y-%m-%dT%H:%M:%fZ', 'now')"
    one init
    sql "INSERT INTO agent_runs (run_id, state, progress_seq, updated_at, lease_token)
         VALUES ('r', 'QUEUED', 0, $stamp, 0)"
    queued_at=$(sql "SELECT $stamp")
    until [ "$(sql "SELECT $stamp > '$queued_at'")" = 1 ]; do :; done
    sql "UPDATE agent_runs SET state = 'EXECUTING', lease_token = 1, lease_owner = 'plain',
         leased_at = $stamp, updated_at = $stamp"
    other status r
    holds '.run | .state == "EXECUTING" and .lease_token == 1 and .lease_owner == "plain"'
    other history r
    holds '[.events[].action] == ["sql_insert", "sql_claim"]'
    other status r --at "$queued_at"
    holds '.run.state == "QUEUED" and .run.lease_token == 0'
}

later_policy_keys_are_out_of_its_sight() {
    old init
    new policy set max_age=1m max_steps=9 max_failures=2 ignore_keys=n expect_every=1d
    start old r --beat-every never
    pass 120
    advance old r 1
    old stalled
    exits 1 new stalled
    holds '.runs[0].verdict == "over_budget"'
}

repeats_are_counted_whoever_writes_them() {
    one init
    start one r
    for writer in one one other one other; do
        "$writer" worker progress r --token 1 --kind diff_validated --detail '{"fingerprint":"f"}'
    done
    new status r
    holds '.run.verdict == "looping" and .run.last_new.seq == 1 and .run.repeats.count == 4'
}

an_ignored_stretch_hides_no_later_boundary() {
    old init
    start new r --beat-every never
    advance new r 1
    sql "WITH RECURSIVE n(seq) AS (SELECT 2 UNION ALL SELECT seq + 1 FROM n WHERE seq < 1000)
         INSERT INTO run_progress SELECT 'r', seq, 'token', '{}', recorded_at FROM n, run_progress;
         UPDATE agent_runs SET progress_seq = 1000"
    new worker step r --token 1 --tool fetch
    equal "$(sql "SELECT json_extract(record, '$.ignored') IS NOT NULL FROM runwatch_runs")" 1
    pass 900
    advance old r 1
    new status r
    holds '.run.verdict == "ok" and .run.boundary.seq == 1001'
}

failed_calls_do_not_stop_the_first_release() {
    old init
    failure='{"hook_event_name":"PostToolUseFailure","session_id":"s","tool_name":"Bash","error":"no"}'
    for writer in new old new; do
        echo "$failure" | "$writer" worker hook
    done
    old status s
    holds '.run.retry_count == 3 and .run.progress_seq == 0'
}

a_family_outlives_the_first_releases_writes() {
    old init
    start old top --beat-every never
    pass 1800
    new enqueue sub --parent top
    old worker claim --run sub --worker w --phase executing
    advance old sub 1
    new worker block top --token 1 --on sub --reason 'needs it' --next-action wait
    old status top
    new status top
    holds '.run.waits_on.run_id == "sub" and (.family | length) == 2'
}

both_give_the_same_status() {
    one init
    start one dead
    start one stalled --beat-every never
    advance one stalled 1
    one worker step stalled --token 1 --tool fetch --retry
    pass 1800
    one enqueue queued --queue mail
    start one working
    one worker beat --worker w-working --state busy
    start one blocked
    one worker block blocked --token 1 --reason 'needs approval' --next-action 'approve it'
    start one paused --retry-safe
    one pause paused --reason drill --yes
    start one unknown
    one worker effect begin unknown --token 1 --key pay
    one lease revoke unknown --force --reason drill --yes
    start one failed
    one worker finish failed --token 1 --outcome failed
    # Before time passes, since the first release let a blocked run's progress clock run.
    agree status blocked
    pass 5
    for run in dead stalled queued working paused unknown failed; do
        agree status "$run"
    done
}

the_old_client_works_on_a_new_database() {
    new init
    new enqueue r --payload 7
    new worker claim --worker w --phase executing
    new worker effect run r --token 1 --key pay -- true
    new worker release r --token 1 --reason deploy
    "$kept/debug/client" >effects
    equal "$(cat effects)" send
    new history r
    holds 'any(.events[]; .action == "claim" and .worker == "client")'
    holds 'any(.events[]; .kind == "tool_outcome_confirmed" and .detail == "7")'
    new status r
    holds '.run.state == "SUCCEEDED"'
}

an_unknown_field_is_kept() {
    new init
    start new r
    sql "UPDATE runwatch_runs SET record = json_set(record, '$.from_later', json('[1]'))"
    # With a deadline, so that the record has to be written.
    new worker step r --token 1 --tool fetch --deadline 30m
    equal "$(sql "SELECT json_extract(record, '$.from_later') FROM runwatch_runs")" '[1]'
}

an_unknown_policy_key_is_passed_over() {
    new init
    start new r
    sql "INSERT INTO runwatch_policy (at, name, value)
         VALUES ('2020-01-01T00:00:00.000Z', 'from_later', '1')"
    advance new r 1
    new status r
    holds '.complete and .run.progress_seq == 1'
}

an_unknown_notice_is_kept_and_holds_up_no_other() {
    new init
    notify
    start new r
    sql "INSERT INTO runwatch_outbox (channel, notice, attempts, due_at)
         VALUES ('command', '{\"event\":\"from_later\"}', 0, '2020-01-01T00:00:00.000Z')"
    pass 300
    new watch --once
    equal "$(told)" "opened dead r"
    equal "$(sql 'SELECT notice FROM runwatch_outbox')" '{"event":"from_later"}'
}

passed=0 failed=0

# check CASE [ONE OTHER]
check() {
    first=${2-} second=${3-} name="$1${2+ ($2, $3)}"
    folder=$(mktemp -d "$work/case.XXXXXX")
    # Not under `if`, which would switch off `set -e` inside.
    set +e
    (
        set -e
        cd "$folder"
        export HOME="$folder" USER=oncall RUNWATCH_DB=runs.db RUNWATCH_TEST_CLOCK="$folder/clock"
        now=$(($(date +%s) * 1000))
        pass 0
        "$1"
    ) >"$work/output" 2>&1 </dev/null
    outcome=$?
    set -e
    if [ "$outcome" = 0 ]; then
        passed=$((passed + 1))
        echo "ok      $name"
    else
        failed=$((failed + 1))
        echo "FAILED  $name"
        cat "$work/output" "$folder/last-call" "$folder/answer" 2>&1 | sed 's/^/        /' >&2
    fi
}

a_ledger_is_still_the_first_releases_own_file() {
    sqlite3 dbos.db <"$root/tests/fixtures/engines/dbos-sqlite/dump.sql"
    new lease revoke hung --db dbos.db --force --reason drill --yes
    old watch --once --db dbos.db
    new reconcile hung --db dbos.db --outcome applied --then cancel --reason drill --yes
}

an_incident_that_a_receiver_heard_of_is_still_the_first_releases() {
    new init
    notify
    printf '%s\n' '[[watch.receivers]]' 'kind = "slack"' 'url = "http://127.0.0.1:1/"' | cat .config/runwatch/config.toml - >both.toml
    start new r --beat-every never
    pass 660
    new watch --once --config both.toml
    old watch --once
    old worker finish r --token 1 --outcome succeeded
    old watch --once
    equal "$(told)" "opened stalled r, resolved stalled r"
    equal "$(sql 'SELECT channel FROM runwatch_outbox')" slack
}

the_first_release_skips_what_a_retry_inherits() {
    old init
    start new r
    new worker effect begin r --token 1 --key pay
    new worker effect end r --token 1 --key pay --outcome applied --result 81
    new cancel r --reason drill --yes
    new retry r --retry-safe --reason drill --yes
    old history r
    old status r
    holds '.run.verdict == "done"'
    old worker claim --worker next
    holds '.applied_effects == ["pay"]'
}

the_first_release_reads_a_session_and_a_hold() {
    old init
    new policy set hold=true
    echo '{"hook_event_name":"Stop","session_id":"s","cwd":"/app"}' | new worker hook
    old status s
    holds '.run.verdict == "waiting"'
    echo '{"hook_event_name":"UserPromptSubmit","session_id":"s"}' | old worker hook
    new status s
    holds '.run.verdict == "ok"'
}

both_ways() {
    check "$1" old new
    check "$1" new old
}

# The caller's configuration could name real databases and real pagers.
for variable in $(env | sed -nE 's/^((RUNWATCH|XDG)_[A-Z_]*|STATE_DIRECTORY|NOTIFY_SOCKET)=.*/\1/p'); do
    unset "$variable"
done

both_ways a_database_needs_no_new_init
both_ways a_second_init_keeps_the_first_one_working
both_ways they_take_turns_under_one_lease
both_ways a_revoke_fences_the_others_worker
both_ways an_applied_effect_is_skipped
both_ways the_policy_is_obeyed
both_ways two_watchdogs_recover_once_and_page_once
both_ways plain_sql_is_recorded_for_the_other
both_ways both_give_the_same_status
both_ways repeats_are_counted_whoever_writes_them
check later_policy_keys_are_out_of_its_sight
check an_ignored_stretch_hides_no_later_boundary
check failed_calls_do_not_stop_the_first_release
check a_family_outlives_the_first_releases_writes
check a_ledger_is_still_the_first_releases_own_file
check the_first_release_skips_what_a_retry_inherits
check an_incident_that_a_receiver_heard_of_is_still_the_first_releases
check the_first_release_reads_a_session_and_a_hold
check the_old_client_works_on_a_new_database
check an_unknown_field_is_kept
check an_unknown_policy_key_is_passed_over
check an_unknown_notice_is_kept_and_holds_up_no_other

echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
