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

# Each release of Rust brings new lints, so the version changes only by a commit.
env:
  RUST_VERSION: 1.95.0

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
          - { os: ubuntu-latest, task: fuzz --check }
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Install Rust
        shell: bash
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --component clippy,rustfmt --no-self-update
          rustup default "$RUST_VERSION"
      - if: matrix.install
        run: ${{ matrix.install }}
      - run: cargo xtask ${{ matrix.task }}

  newest-rust:
    name: tests on the newest Rust
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - run: cargo +stable test --workspace --all-features
