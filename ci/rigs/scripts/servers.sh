# shellcheck shell=bash
# Read by the shell inside a rig's namespaces (src/sandbox.rs), and nowhere else. RIG is the rig's
# folder, and SERVERS holds the unpacked packages.
[ $$ = 1 ] || exit 1
scripts=$(dirname "${BASH_SOURCE[0]}")
libraries=$(echo "$SERVERS"/usr/lib/*-linux-gnu)
# shellcheck source=ci/rigs/scripts/binfmt.sh
. "$scripts/binfmt.sh"

eventually() {
    local tries
    for ((tries = 0; tries < 1200; tries++)); do
        "$@" && return
        sleep 0.05
    done
    return 1
}

listening() {
    [ -n "$(ss --no-header --listening --tcp "sport = $1")" ]
}

# has_state PORT STATE
has_state() {
    "$scripts/adb" devices | grep -qxF "127.0.0.1:$1	$2"
}

start_adb_server() {
    [ ! -d /dev/bus/usb ] || mount -t tmpfs none /dev/bus/usb || return
    "$scripts/adb" nodaemon server >&2 &
    eventually listening 5038
}

# lend FOLDER PLACE
lend() {
    mkdir -p "$2" && mount --rbind "$1" "$2" && mount -o remount,bind,ro "$2"
}

# start_adbd PORT ANDROID_ROOT: the second is empty for a Linux board.
start_adbd() {
    local device=$RIG/device-$1 folder
    mkdir -p "$device"/{rig,data/local/tmp,tmp,root,dev,proc,sys} || return
    for folder in /usr /etc /bin /sbin /lib /lib64; do
        if [ -L "$folder" ]; then
            cp -P "$folder" "$device$folder" || return # PoCL finds its headers by /lib/*/../../share
        elif [ -e "$folder" ]; then
            lend "$folder" "$device$folder" || return
        fi
    done
    for folder in /dev /proc /sys; do mount --rbind "$folder" "$device$folder" || return; done
    lend "$SERVERS" "$device/servers" || return
    if [ -n "$2" ]; then
        [ -e /proc/sys/fs/binfmt_misc/arm64 ] || emulate_arm "$SERVERS/usr/bin" || return
        lend "$2" "$device/android" || return
        for folder in system vendor; do
            [ ! -e "$2/$folder" ] || lend "$2/$folder" "$device/$folder" || return
        done
    fi
    local inside=${libraries/#"$SERVERS"//servers}
    # G_SLICE keeps a fork under qemu from hanging: see xtask/src/machine/qemu.rs.
    ADBD_PORT=$1 PATH=/rig:$PATH QEMU_LD_PREFIX=/android G_SLICE=always-malloc chroot "$device" \
        /usr/bin/ld.so --library-path "$inside:$inside/android" \
        /servers/usr/lib/android-sdk/platform-tools/adbd >&2 &
    echo $! >"$device.pid"
    eventually listening "$1"
}

plug_in() {
    "$scripts/adb" connect "127.0.0.1:$1" && eventually has_state "$1" device
}

unplug() {
    kill -KILL "$(cat "$RIG/device-$1.pid")" && eventually has_state "$1" offline
}

freeze() {
    kill -STOP "$(cat "$RIG/device-$1.pid")"
}

# It runs as the one ordinary user of a further namespace, and so needs no account of its own.
start_sshd() {
    local key
    mkdir "$RIG/a home" || return
    for key in host user; do ssh-keygen -q -t ed25519 -N '' -C rig -f "$RIG/$key" || return; done
    echo "tester:*:1000:1000::$RIG/a home:/bin/sh" >"$RIG/passwd"
    mount --bind "$RIG/passwd" /etc/passwd || return
    echo "rig $(cat "$RIG/host.pub")" >"$RIG/known_hosts"
    printf '%s\n' 'Host closed' 'Port 2223' 'Host *' 'HostName 127.0.0.1' 'Port 2222' 'User tester' \
        'HostKeyAlias rig' 'IdentitiesOnly yes' 'IdentityAgent none' 'KexAlgorithms curve25519-sha256' \
        "IdentityFile \"$RIG/user\"" "UserKnownHostsFile \"$RIG/known_hosts\"" >"$RIG/ssh_config"
    printf '%s\n' 'ListenAddress 127.0.0.1:2222' 'PidFile none' 'StrictModes no' 'DisableForwarding yes' \
        'AuthenticationMethods publickey' "HostKey \"$RIG/host\"" \
        "AuthorizedKeysFile \"$RIG/user.pub\"" >"$RIG/sshd_config"
    LD_LIBRARY_PATH=$libraries unshare --map-user=1000 --map-group=1000 \
        "$SERVERS/usr/sbin/sshd" -D -e -f "$RIG/sshd_config" >&2 &
    eventually listening 2222
}
