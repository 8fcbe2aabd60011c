#!/usr/bin/env bash
# Installs the package with no development dependencies, and uses it outside the checkout.
# Usage: check_install.sh [wheel | git]. The git URL gives the last commit, not the work tree.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
pip=(env/bin/python -m pip --quiet)
if [ "${1:-wheel}" = git ]; then
    package="git+file://$root"
else
    "${pip[@]}" wheel --no-deps --wheel-dir dist "$root"
    package=$(echo dist/*.whl)
fi
"${pip[@]}" install --constraint "$root/constraints.txt" "$package"
PATH="$work/env/bin:$PATH"

expect() { # expect TEXT COMMAND...
    local output
    output=$("${@:2}" 2>&1) || true
    grep -qF -- "$1" <<<"$output" || { printf 'Expected "%s" from %s, got:\n%s\n' "$1" "${*:2}" "$output"; exit 1; }
}

python -c 'import importlib.resources as r; assert (r.files("warehouse") / "py.typed").is_file()'
python -c 'from warehouse.build.parse_cache import CACHE; assert CACHE.is_file()'
python -c 'from warehouse.build.template import TEMPLATE; assert TEMPLATE.is_file()'
warehouse ingest "$root/data/samples" "$root/tests/data/known/structure/plain-5.27.1"
expect "asr-10k-steps,eval_wer,plateaued,9000" warehouse query convergence --format csv
warehouse query convergence -o convergence.parquet
expect loss_spike warehouse show whisper-small-clean
warehouse report -o report.html

mkdir models
echo 'model_paths = ["../models"]' >runs.warehouse/warehouse.toml
cat >models/by_rate.sql <<'SQL'
/* unique_key: run_name */
select run_name, value_number as rate, converged_step
from convergence join params using (run_id)
where name = 'learning_rate' and log_key = 'eval_loss'
SQL
warehouse build
expect "1 passed and 0 failed" warehouse test --select by_rate
expect plain-5.27.1 python -c 'import duckdb
print(duckdb.connect("runs.warehouse/warehouse.duckdb", read_only=True).sql("from by_rate").fetchall())'
echo 'select nope from runs' >models/broken.sql
expect "broken.sql:1" warehouse build
expect plain-5.27.1 warehouse sql 'from by_rate'
echo "The package works when installed from ${1:-wheel}."
