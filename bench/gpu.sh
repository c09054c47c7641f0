#!/usr/bin/env bash
# Builds, checks and times a GPU back end on real hardware: bench/gpu.sh [cuda|metal] [--draws N]
# Run it in a virtual environment, into which it installs this checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
backend=${1:-cuda}

env "LATENTCV_$(tr '[:lower:]' '[:upper:]' <<<"$backend")=1" python -m pip install ".[$backend]" pytest
# Without this, the tests would skip a back end that cannot start.
python -c "import latentcv, numpy; latentcv.PLSRegressor(1, backend='$backend').fit(numpy.eye(3, dtype='f'), [1, 2, 3])"
python -m pytest -q tests/numerics/test_backends.py
python bench/gpu_speed.py "$backend" "${@:2}"

if [ "$backend" = metal ]; then
  python bench/gpu_accuracy.py metal
  exit
fi
for tool in memcheck initcheck; do
  compute-sanitizer --tool "$tool" --error-exitcode 1 python -m pytest -q \
    tests/numerics/test_backends.py \
    -k "cuda and (permutation or kernels or wild or doubted or (fit_equals and autoscale))"
done
