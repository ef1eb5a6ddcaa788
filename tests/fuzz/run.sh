#!/usr/bin/env bash
# run.sh SECONDS TARGET, for `./dev fuzz`. A target with no program of its own is a file reader.
set -euo pipefail
seconds=$1 target=$2 program=build/fuzz/tests/$2_fuzz log=build/fuzz/$2.log

[[ -x $program ]] || export READER=$target program=build/fuzz/tests/file_fuzz
setarch -R "$program" -max_total_time="$seconds" -seed="${FUZZ_SEED:-0}" -max_len=8192 -timeout=20 \
  -rss_limit_mb=4096 -artifact_prefix="build/fuzz/$target-" "build/fuzz/corpus/$target" 2>"$log" || {
  grep -v '^#[0-9]' "$log" | tail -n 80
  exit 1
}
echo "$target: $(tail -n 1 "$log")"
