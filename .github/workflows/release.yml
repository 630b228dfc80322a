# Builds the command and the wheel for each platform, and attaches them to the run. It publishes nothing.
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
  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, platform: linux-x86_64, program: ndcast }
          - { os: ubuntu-24.04-arm, platform: linux-aarch64, program: ndcast }
          - { os: macos-latest, platform: macos-aarch64, program: ndcast }
          - { os: windows-latest, platform: windows-x86_64, program: ndcast.exe }
    env:
      NAME: ndcast-${{ matrix.platform }}
      PROGRAM: ${{ matrix.program }}
    steps:
      # The licences that go into the wheel are symbolic links.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - name: Build the command
        run: |
          cargo build --release --locked --package ndcast-cli
          mkdir dist "$NAME"
          cp "target/release/$PROGRAM" README.md LICENSE-APACHE LICENSE-MIT "$NAME"
          tar -czf "dist/$NAME.tar.gz" "$NAME"
      # It uses Python's stable ABI, so one wheel serves 3.11 and later.
      - name: Build the wheel
        run: |
          python -m pip install maturin==1.17.3
          python -m maturin build --release --locked --manifest-path crates/ndcast-python/Cargo.toml --out dist
      - name: Try both
        run: |
          python -m pip install dist/*.whl
          python -c "import numpy; numpy.save('in.npy', numpy.linspace(-1, 1, 1000, dtype='f4'))"
          "./$NAME/$PROGRAM" convert in.npy by-command.safetensors --to bf16
          python -c "import ndcast; ndcast.convert('in.npy', 'by-wheel.safetensors', to='bf16')"
          "./$NAME/$PROGRAM" compare by-command.safetensors by-wheel.safetensors
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ env.NAME }}
          path: dist
          if-no-files-found: error
