name: Set up
description: Rust, micromamba for what the tests need, and the caches

inputs:
  cache:
    description: What tells this job's cache from the others'. A release leaves it out and starts from nothing.
    default: ""

runs:
  using: composite
  steps:
    - if: runner.os == 'Linux'
      run: ci/prepare-runner
      shell: bash
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - if: inputs.cache != ''
      uses: Swatinem/rust-cache@v2
      with:
        key: ${{ inputs.cache }}
        save-if: ${{ github.ref == 'refs/heads/main' }}
        cache-directories: |
          ~/.cache/clforge
          ~/Library/Caches/clforge
