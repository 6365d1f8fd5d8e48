# Makes the wheel and the tarball for each architecture, and the sdist. They become artifacts of the workflow's
# run, and nothing is published.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { machine: x86_64, runner: ubuntu-24.04 }
          - { machine: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - name: Build for glibc 2.28
        run: PATH=$RUNNER_TEMP/bin:$PATH scripts/package --output dist
      - name: Trace a job with the wheel, and read it
        working-directory: ${{ runner.temp }}
        run: |
          sudo apt-get update
          sudo apt-get install -y openmpi-bin libopenmpi-dev python3-venv
          python3 -m venv env
          env/bin/pip install "$GITHUB_WORKSPACE"/dist/*.whl
          mpicc -g "$GITHUB_WORKSPACE/docs/examples/heat.c" -o heat -lm
          env/bin/trace-tools run --timeout 2min -- mpirun --oversubscribe -n 2 ./heat
          env/bin/python -c 'import mpitrace; assert mpitrace.open().messages().read_all().num_rows == 200'
      - uses: actions/upload-artifact@v4
        with:
          name: mpitrace-${{ matrix.machine }}
          path: dist/*
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: mpitrace-sdist
          path: dist/*
          if-no-files-found: error
