name: Fuzz

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each run starts from the corpus that the last one left.
concurrency:
  group: fuzz

jobs:
  campaign:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            fuzz/corpus
            fuzz/artifacts
          key: fuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-
      - run: cargo xtask fuzz --seconds 3600 --jobs "$(nproc)"
      - run: cargo xtask fuzz --minimize
      # Crashes are kept too, so that the workflow fails until they are mended.
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            fuzz/corpus
            fuzz/artifacts
          key: fuzz-${{ github.run_id }}-${{ github.run_attempt }}
      - if: failure()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: crashes-${{ github.run_attempt }}
          path: |
            fuzz/artifacts
            target/fuzz/*/release/*.log
