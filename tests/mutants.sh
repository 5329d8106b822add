#!/bin/sh
# Runs cargo-mutants on src/decide against its unit tests. Arguments are passed on:
#
#   tests/mutants.sh                          every mutant
#   tests/mutants.sh -f src/decide/change.rs  those of one file
#   tests/mutants.sh --iterate                those that the last run did not catch
#
# A build of the whole crate for each mutant would take hours. So src/decide is copied into a
# crate of its own, and src/model into another, which is built once. Both stay in MUTANTS_DIR,
# with the results in mutants.out.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
dir=${MUTANTS_DIR:-$root/target/mutants}
mkdir -p "$dir"
cd "$dir"
rm -rf src model/src/model
mkdir -p src model/src
cp -R "$root/src/decide" "$root/src/decide.rs" src/
cp -Rp "$root/src/model" "$root/src/model.rs" model/src/
cp "$root/Cargo.lock" .
echo '#![allow(warnings)] mod decide; use ::model::model;' >src/lib.rs
[ -f model/src/lib.rs ] || echo 'pub mod model;' >model/src/lib.rs

manifest() {
    printf '[package]\nname = "%s"\nedition = "2024"\n[lib]\ndoctest = false\n[dependencies]\n' "$1"
    grep -E "^($2) = " "$root/Cargo.toml"
}
manifest model 'arcstr|chrono|humantime|nonmax|percent-encoding|schemars|serde|serde_json|sha2|strsim|strum|uuid|wildmatch' \
    >model/Cargo.toml
{
    manifest decide 'regex|serde|serde_json|strum|uuid'
    printf 'model = { path = "model" }\n[workspace]\n[profile.dev]\ndebug = false\n'
} >Cargo.toml

unset CARGO_TARGET_DIR
# Some mutants loop and take memory until they are stopped.
export CARGO_MUTANTS_MINIMUM_TEST_TIMEOUT=5
CARGO_INCREMENTAL=1 exec cargo mutants --in-place --cap-lints true --package decide --cargo-arg=--lib "$@"
