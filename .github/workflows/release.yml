# Builds the wheel and the npm tarballs on each system, installs them, and runs the README's samples.
# The packages are kept as the run's artifacts. Nothing is published.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  packages:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # Linux is built in a container with an old glibc, since the binary needs the glibc that it was linked with.
        include:
          - { platform: linux-x64, runner: ubuntu-24.04, container: quay.io/pypa/manylinux_2_28_x86_64 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, container: quay.io/pypa/manylinux_2_28_aarch64 }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: win32-x64, runner: windows-2025 }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - if: ${{ !matrix.container }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - if: ${{ matrix.container }}
        run: echo /opt/python/cp310-cp310/bin >>"$GITHUB_PATH"
      - name: Build
        run: python packages/build --all-platforms target/packages
      - name: Install, and run the README's samples
        run: python tests/packages/test_installed.py
        env:
          PACKAGES: target/packages
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: target/packages
          if-no-files-found: error
