#!/bin/sh
# Proves that the simulation can fail: removes one guard at a time from a copy of the tree, and
# prints the check that noticed. Exits 1 if a guard was not found, or its removal went unnoticed.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
# Not the usual target folder: Cargo could take a build without a guard for the tree's own.
export CARGO_TARGET_DIR="$root/target/guards" RUST_BACKTRACE=0
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
trap 'exit 1' INT TERM
for entry in "$root"/*; do
    [ "$entry" = "$root/target" ] || cp -R "$entry" "$copy"
done
cd "$copy"

simulate() {
    cargo test --test inside "$simulation" >output 2>&1
}

give_up() {
    echo "$1" >&2
    exit 1
}

# remove GUARD FILE PATTERN REPLACEMENT
remove() {
    [ "$(grep -c "$3" "$2")" = 1 ] || give_up "$1: expected one line of $2 to match: $3"
    cp "$2" original
    sed "s/$3/$4/" original >"$2"
    simulate && give_up "$1: removed, and the simulation still passes"
    seed=$(sed -n 's/^seed \([0-9]*\) failed.*/\1/p' output)
    [ -n "$seed" ] || give_up "$1: it failed, but not on a seed: $(cat output)"
    check=$(sed -n '/panicked at/{n;s/^assertion .* failed: //;s/: .*//;p;q;}' output)
    echo "$1: caught at seed $seed by \"$check\""
    cat original >"$2"
}

simulation=promises_hold
simulate || give_up "the simulation fails with every guard in place: $(cat output)"
remove "token guard" src/decide/change.rs \
    'if \*token != fence\.token' 'if false'
remove "sequence in the fence" src/model/run.rs \
    '^ *seq: self\.seq(),$' 'seq: Seq(0),'
remove "open-effect rule" src/decide/change/edit.rs \
    'if has_open {' 'if false {'
remove "watchdog's grace" src/decide/watchdog/plan.rs \
    'if self\.now\.since(seen_since) < window' 'if false'
remove "incomplete flag" src/model/read_status.rs \
    'self\.complete = false;' ''

simulation=the_defaults_do_no_harm
simulate || give_up "the simulation fails with every guard in place: $(cat output)"
remove "no parking by default" src/model/policy.rs \
    'park_after: Option<Span> = None' 'park_after: Option<Span> = Some(Span::minutes(40))'
remove "heartbeats before a death" src/decide/run/proof.rs \
    'beat_summary\.newest\.is_some() && worked_at' 'true || worked_at'
remove "unstated phase" src/decide/run/owner.rs \
    '=> !has_stated_phase(facts) ||' '=>'
remove "probe's proof" src/decide/change/reconcile.rs \
    'let is_unproved = found_by' 'let is_unproved = false \&\& found_by'
remove "second try" src/decide/change/reconcile.rs \
    '&& !is_fenced {' '\&\& false {'
remove "resume after an unnamed effect" src/decide/change/operator.rs \
    'if effects::would_repeat(facts) &&' 'if false \&\&'
