name: clforge

on:
  pull_request:
  push:
    branches: [main, master]
    tags: ["v*"]

permissions:
  contents: read

env:
  # The Git repository that clforge is installed from, and a commit or tag in it.
  CLFORGE_GIT: ""
  CLFORGE_REV: ""

jobs:
  dist:
    name: ${{ matrix.family }}
    strategy:
      fail-fast: false
      matrix:
        # Every archive must run, but those of `except`: libraries that have no check to run.
        include:
          - JOBS
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        working-directory: WORKSPACE_FOLDER
    env:
      TARGETS: ${{ matrix.targets }}
      EXCEPT: ${{ matrix.except }}
      TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # A release starts from nothing.
      - if: github.ref_type != 'tag'
        uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.family }}
          workspaces: WORKSPACE_FOLDER
          cache-directories: |
            ~/.cache/clforge
            ~/Library/Caches/clforge
      - name: Install clforge
        run: |
          : "${CLFORGE_GIT:?fill in the Git URL of clforge at the top of .github/workflows/clforge.yml}"
          cargo +stable install clforge --locked --git "$CLFORGE_GIT" ${CLFORGE_REV:+"--rev=$CLFORGE_REV"}
      - if: matrix.family == 'linux'
        name: Install a driver and an emulator
        run: |
          sudo apt-get update
          sudo apt-get install --yes pocl-opencl-icd ocl-icd-opencl-dev qemu-user libc6-arm64-cross libgcc-s1-arm64-cross
      - if: matrix.family == 'windows'
        name: Install a driver and wine
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends pocl-opencl-icd ocl-icd-opencl-dev wine wine64
      - if: matrix.family != 'android'
        name: Build, audit and run
        run: clforge dist --target "$TARGETS" --require run ${EXCEPT:+"--except=$EXCEPT"} ${TAG:+"--tag=$TAG"} --out "$RUNNER_TEMP/part"
      - if: matrix.family == 'android'
        name: Let the emulator use KVM
        run: sudo chmod a+rw /dev/kvm
      - if: matrix.family == 'android'
        name: Build, audit and run on an emulator
        uses: reactivecircus/android-emulator-runner@v2
        with:
          # These images also run ARM programs, by translation.
          api-level: 30
          target: google_apis
          arch: x86_64
          working-directory: WORKSPACE_FOLDER
          script: |
            clforge dist --target "$TARGETS" --require run ${EXCEPT:+"--except=$EXCEPT"} ${TAG:+"--tag=$TAG"} --out "$RUNNER_TEMP/part"
            clforge smoke --target "$TARGETS" --as-app
      - uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.family }}
          path: ${{ runner.temp }}/part

  merge:
    if: github.ref_type == 'tag'
    needs: dist
    runs-on: ubuntu-24.04
    steps:
      - run: cargo +stable install clforge --locked --git "$CLFORGE_GIT" ${CLFORGE_REV:+"--rev=$CLFORGE_REV"}
      - uses: actions/download-artifact@v5
        with:
          pattern: part-*
          path: parts
      - name: Join the parts
        run: find parts -name manifest.json -printf '%h\0' | xargs -0 clforge dist --out release --merge
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  # The only job that can write, and it compiles nothing.
  release:
    needs: merge
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      # In a private repository only GitHub Enterprise Cloud attests: there, remove the `if`.
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: SHA256SUMS
      - name: Draft the release
        run: |
          tar --create --gzip --owner=0 --group=0 --numeric-owner --file evidence.tar.gz --remove-files evidence
          gh release create --draft --verify-tag --generate-notes -- "$GITHUB_REF_NAME" ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
