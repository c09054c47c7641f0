name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.11"
      - name: Install nvcc, which .ci/backends needs and the runner lacks
        run: |
          python -m pip install "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.2" --target "$RUNNER_TEMP/cuda"
          toolkit="$RUNNER_TEMP/cuda/nvidia/cu13"
          ln -s lib "$toolkit/lib64"
          echo "CUDACXX=$toolkit/bin/nvcc" >>"$GITHUB_ENV"
      - run: .ci/run
