name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  matrix:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      dist: ${{ steps.plan.outputs.dist }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: plan
        run: ci/matrix >>"$GITHUB_OUTPUT"

  dist:
    name: ${{ matrix.family }}
    needs: matrix
    strategy:
      matrix:
        include: ${{ fromJSON(needs.matrix.outputs.dist) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      TARGETS: ${{ matrix.targets }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - if: matrix.family == 'windows'
        run: CLFORGE_TEST_FULL=1 ci/setup/wine
      - if: matrix.family != 'android'
        run: cargo xtask dist --target "$TARGETS" --tag "$GITHUB_REF_NAME" -- --locked
      - if: matrix.family == 'android'
        uses: reactivecircus/android-emulator-runner@v2
        with:
          # These images also run ARM programs, by translation.
          api-level: 30
          target: google_apis
          arch: x86_64
          script: cargo xtask dist --target "$TARGETS" --tag "$GITHUB_REF_NAME" -- --locked
      - uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.family }}
          path: target/dist

  merge:
    needs: dist
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v5
        with:
          pattern: part-*
          path: target/parts
      - run: cargo xtask dist --require run --out target/dist --merge target/parts/*
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/dist

  # The only job that can write, and it compiles nothing.
  publish:
    needs: merge
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          sparse-checkout: ci
      - uses: actions/download-artifact@v5
        with:
          name: release
          path: release
      # In a private repository only GitHub Enterprise Cloud attests.
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: release/SHA256SUMS
      - run: ci/draft-release "$GITHUB_REF_NAME" release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
