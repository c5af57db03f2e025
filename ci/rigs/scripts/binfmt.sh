# shellcheck shell=bash

# emulate_arm FOLDER: within this user namespace alone (Linux 6.7 or later), has the static
# emulators in FOLDER run ARM programs, also after a change of root.
emulate_arm() {
    local table=/proc/sys/fs/binfmt_misc any='\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00'
    local mask="\\xff\\xff\\xff\\xff$any\\xff\\xff"
    [ "$(awk '{ print $3 }' /proc/self/uid_map)" = 1 ] || return
    mount -t binfmt_misc none "$table" || return
    printf '%s' ":arm64:M::\\x7fELF$any\\xb7\\x00:$mask:$1/qemu-aarch64:F" >"$table/register" &&
        printf '%s' ":arm:M::\\x7fELF$any\\x28\\x00:$mask:$1/qemu-arm:F" >"$table/register"
}
