# Goes before every use of adb, on the machine that the phone is plugged into.

# A server that adb starts would otherwise announce itself and search the network.
export ADB_MDNS="${ADB_MDNS-0}"
sdk=${ANDROID_HOME:-${ANDROID_SDK_ROOT:-}}
[ -z "$sdk" ] || PATH=$PATH:$sdk/platform-tools

# within SECONDS COMMAND...: adb waits for ever on a frozen phone, and macOS has no timeout program.
within() {
    limit=$1
    shift
    "$@" </dev/null &
    job=$!
    (
        trap 'kill $!; exit' TERM
        sleep "$limit" &
        wait $! && kill -KILL "$job"
    ) </dev/null >/dev/null 2>&1 &
    watchdog=$!
    wait "$job" 2>/dev/null
    status=$?
    kill "$watchdog" 2>/dev/null
    return "$status"
}
