name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Tests on PoCL and the twins
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      # Warnings are errors, and each new clippy has more of them.
      image: rust:1.95-bookworm
      # The test machines live in namespaces of their own.
      options: --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: test
      - run: ci/test

  policy:
    name: Dependencies and the oldest Rust
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: policy
      - run: ci/policy --advisories
      - run: ci/msrv

  matrix:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      smoke: ${{ steps.plan.outputs.smoke }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: matrix
      - id: plan
        run: ci/matrix >>"$GITHUB_OUTPUT"

  smoke:
    name: ${{ matrix.target }}
    needs: matrix
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.matrix.outputs.smoke) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      REQUIRE: ${{ matrix.require }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: ${{ matrix.target }}
      - if: ${{ !matrix.emulator }}
        run: ci/smoke "$TARGET" "$REQUIRE"
        shell: bash
      - if: matrix.emulator
        uses: reactivecircus/android-emulator-runner@v2
        with:
          # These images also run ARM programs, by translation.
          api-level: 30
          target: google_apis
          arch: x86_64
          script: ci/smoke "$TARGET" "$REQUIRE" --on all
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: smoke-${{ matrix.target }}
          path: target/smoke.xml

  in-app:
    name: Inside an app, at API level ${{ matrix.level }}
    strategy:
      fail-fast: false
      matrix:
        # The oldest that takes the app, and one that demands `uses-native-library`.
        level: [24, 34]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: android-x86_64
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.level }}
          arch: x86_64
          script: ci/smoke android-x86_64 app --on all --as-app

  # The smoke job runs the engine on Windows itself, where a hosted runner has no driver.
  wine:
    name: Windows programs under wine, on PoCL
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: wine
      - run: ci/windows

  app:
    name: The sample app
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: app
      - run: cargo xtask dist --target android --target android-x86_64 -- -p clforge-engine-ffi
      # The runner's own Gradle is newer than the sample's Android plugin supports.
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: "8.11.1"
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: 34
          arch: x86_64
          script: gradle --project-dir samples/android connectedCheck

  devices:
    name: Real devices on ${{ matrix.runner }}
    # Code from a pull request never reaches a self-hosted runner.
    if: github.event_name == 'push' && vars.DEVICE_RUNNERS != ''
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(vars.DEVICE_RUNNERS) }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo xtask smoke --on "$MACHINE" --require gpu
        env:
          MACHINE: ${{ matrix.machine }}
