#!/bin/sh
# Usage: ci.sh RESULTS-FOLDER [IMAGE-OPTION...]
#
# A CI step that gates a change to QEMU or firmware: put the new QEMU first on PATH, or name the new
# firmware in PLUMB_FIRMWARE_X86_64 and PLUMB_FIRMWARE_AARCH64. It leaves a log, a JUnit file and
# an HTML report for each architecture, and exits with 0 only if both passed.
set -eu

results=${1:?usage: ci.sh RESULTS-FOLDER [IMAGE-OPTION...]}
shift
mkdir -p "$results"

# The command that came with this script; for a copy of the script, the one on PATH.
plumb=$(dirname "$(readlink -f "$0")")/../plumb
[ -f "$plumb" ] && [ -x "$plumb" ] || plumb=plumb

status=0
for arch in x86_64 aarch64; do
    "$plumb" run --arch=$arch --raw -- "$@" >"$results/$arch.log" || status=$?
    for kind in xml html; do
        "$plumb" report "$results/$arch.log" -o "$results/$arch.$kind" || status=$?
    done
done
exit $status
