name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  # The tests' PyTorch needs no CUDA, which would fill a runner's disk.
  UV_TORCH_BACKEND: cpu

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - name: Test
        # With CI set, a test fails if its fixtures are absent, and some are kept outside the repository.
        run: env -u CI .ci/run

  build:
    # It runs on main too, so that a tag finds the CUDA back end in the cache.
    if: github.event_name == 'push'
    strategy:
      fail-fast: false
      matrix:
        include:
          - { processor: x64, runner: ubuntu-24.04 }
          - { processor: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    # The executable needs the C and C++ libraries that it was built against, so this is the oldest system it supports.
    container: ubuntu:22.04
    timeout-minutes: 360
    steps:
      - name: Install the build's tools
        env:
          DEBIAN_FRONTEND: noninteractive
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends \
            ca-certificates cmake curl g++ git make zstd
          curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs |
            sh -s -- -y --profile minimal --default-toolchain 1.95.0
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      # The runner's own copies were built for its newer system.
      - name: Install Python
        run: |
          apt-get install -y -qq --no-install-recommends python3-venv
          python3 -m venv /opt/uv
          /opt/uv/bin/pip install --quiet uv
          /opt/uv/bin/uv venv --seed --python 3.11 /opt/python
          echo /opt/python/bin >> "$GITHUB_PATH"
      - uses: actions/cache@v5
        with:
          path: .build/cuda-backend-*
          key: cuda-backend-${{ matrix.processor }}-${{ hashFiles('ffi/build/pins.ts', 'ffi/build/cuda-backend.ts', 'ffi/build/llama-cpp.ts') }}
      - name: Build and test the release
        run: env -u CI .ci/release
      - uses: actions/upload-artifact@v6
        with:
          name: release-${{ matrix.processor }}
          path: dist/plumbline-*.tar.gz*
          compression-level: 0
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: release-*
          merge-multiple: true
      - name: Attach the archives to a release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check ./*.sha256
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber plumbline-*
