#!/bin/sh
# Usage: run_instance.sh v1 CATEGORY ONNX VNNLIB RESULT TIMEOUT. Exits 0 whatever the verdict.
set -eu
[ $# -eq 6 ] && [ "$1" = v1 ] ||
    { echo "usage: $0 v1 CATEGORY ONNX VNNLIB RESULT TIMEOUT" >&2; exit 2; }
python=${NETPROOF_PYTHON:-$(dirname "$0")/../.venv/bin/python}

# ONNX may be a list of networks, [('f', 'a.onnx'), ('g', 'b.onnx')], with paths between its quotes.
set -f
IFS="'\""
for input in "$3" "$4" $3; do
    [ ! "$5" -ef "$input" ] || { echo "error: the result would replace $input" >&2; exit 2; }
done
echo error >"$5"  # stands unless netproof reaches an answer
"$python" -m netproof verify --jobs "$(nproc)" --timeout "$6" \
    --vnncomp-result "$5" -- "$3" "$4" || true
