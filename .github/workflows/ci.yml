name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian has the linters' version of Clang. The tests of killed workers need an init that reaps them.
    container:
      image: debian:12
      options: --init
    env:
      CCACHE_DIR: /var/cache/ccache
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Install what the checkout and the cache need
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git zstd
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run

  wheel:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      matrix:
        # Colab and older drivers need CUDA 12.
        cuda: [12.8.1, 13.0.2]
    # The oldest system that builds topgan, so that the wheel suits the most.
    container: nvidia/cuda:${{ matrix.cuda }}-devel-ubuntu22.04
    steps:
      - name: Install what the checkout needs
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git python3-venv
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: ./run wheel
      - name: Install it, and train
        run: |
          test "$(stat -c %s dist/*.whl)" -lt 52428800
          rm -rf ~/.cache/topgan
          python3 -m venv /tmp/env
          /tmp/env/bin/pip install --no-cache-dir dist/*.whl
          /tmp/env/bin/topgan --version | grep 'CUDA kernels: [0-9]'
          /tmp/env/bin/topgan train --gpus=2 --kimg=0.1 --outdir=/tmp/runs
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-cuda-${{ matrix.cuda }}
          path: dist/*.whl
