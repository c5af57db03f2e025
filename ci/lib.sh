# shellcheck shell=bash
# What the scripts in ci/setup share. Each installs what one group of tests needs, and does
# nothing when it is already there.

: "${CLFORGE_TEST_TOOLS:=${XDG_CACHE_HOME:-$HOME/.cache}/clforge-test-tools}"
export CLFORGE_TEST_TOOLS

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Whether ci/test was given --full.
is_full() {
    [ -n "${CLFORGE_TEST_FULL:-}" ]
}

# need_debian PACKAGE...
need_debian() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        printf 'note: the tests need what these Debian packages hold: %s\n' "$*" >&2
        return
    fi
    for package in "$@"; do
        dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    printf 'Installing %s\n' "${missing[*]}" >&2
    as_root apt-get update -qq || true # one unreachable source must not stop the others
    # A package that conflicts with one of the user's must stop the set-up, and not replace it.
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 \
        install -qq --no-remove --no-install-recommends "${missing[@]}" >/dev/null
}

# once NAME COMMAND...: runs COMMAND with the folder $CLFORGE_TEST_TOOLS/NAME as its last
# argument, unless an earlier run got to the end.
once() {
    local folder=$CLFORGE_TEST_TOOLS/$1
    [ ! -e "$folder/.complete" ] || return 0
    printf 'Preparing %s\n' "$folder" >&2
    shift
    rm -rf "$folder"
    mkdir -p "$(dirname "$folder")"
    "$@" "$folder"
    touch "$folder/.complete"
}

# pip_install ARGUMENT... FOLDER: Python packages in a folder of their own, for PYTHONPATH.
pip_install() {
    python3 -m pip --version >/dev/null 2>&1 || need_debian python3-pip
    python3 -m pip install --quiet --no-compile "${@:1:$#-1}" --target "${!#}"
}

# need_conda NAME SPEC...: a conda-forge environment in $CLFORGE_TEST_TOOLS/NAME.
need_conda() {
    once "$1" conda_create "${@:2}" --prefix
}

conda_create() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        die "install micromamba: the tests need this from conda-forge: $*"
    "$conda" create --yes --override-channels --channel conda-forge "$@" >/dev/null
}
