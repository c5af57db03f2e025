name: clforge

on:
  pull_request:
  push:
    branches: [main, master]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  dist:
    runs-on: ubuntu-24.04
    defaults:
      run:
        working-directory: WORKSPACE_FOLDER
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      # A release starts from nothing.
      - if: github.ref_type != 'tag'
        uses: Swatinem/rust-cache@v2
        with:
          workspaces: WORKSPACE_FOLDER
          cache-directories: ~/.cache/clforge
      - name: Install a driver, an emulator and clforge
        run: |
          sudo apt-get update
          sudo apt-get install --yes pocl-opencl-icd ocl-icd-opencl-dev qemu-user libc6-arm64-cross libgcc-s1-arm64-cross
          cargo +stable install clforge --locked --version CLFORGE_VERSION
      - name: Build, audit and smoke-test every target
        run: clforge dist --target all --out "$RUNNER_TEMP/release" ${TAG:+"--tag=$TAG"}
        env:
          TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: ${{ runner.temp }}/release

  release:
    if: github.ref_type == 'tag'
    needs: dist
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: SHA256SUMS
      - name: Draft the release
        run: |
          tar --create --gzip --file evidence.tar.gz --remove-files evidence
          gh release create --draft --verify-tag --generate-notes -- "$GITHUB_REF_NAME" ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
