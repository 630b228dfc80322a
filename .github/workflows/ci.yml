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
  xtask:
    name: ${{ matrix.task }} (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, task: ci }
          - { os: macos-latest, task: ci }
          - { os: windows-latest, task: ci }
          - { os: ubuntu-latest, task: features }
          - { os: ubuntu-latest, task: fuzz --seconds 120 }
          - { os: ubuntu-latest, task: asan }
          - { os: ubuntu-latest, task: assertions }
          - { os: ubuntu-latest, task: min-versions }
          - { os: ubuntu-latest, task: package }
          - { os: ubuntu-latest, task: wheel }
          - os: ubuntu-latest
            task: miri
            install: rustup toolchain install nightly --profile minimal --component miri,rust-src
          - os: ubuntu-latest
            task: msrv
            install: rustup toolchain install 1.90 --profile minimal
          - os: ubuntu-latest
            task: wasm
            install: rustup target add wasm32-unknown-unknown
          - os: ubuntu-latest
            task: emulate
            install: |
              rustup target add aarch64-unknown-linux-gnu
              sudo apt-get update
              sudo apt-get install --yes qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install stable --profile minimal --component clippy --component rustfmt --no-self-update
      - if: matrix.install
        run: ${{ matrix.install }}
      - run: cargo xtask ${{ matrix.task }}
