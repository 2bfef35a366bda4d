set -e
mkdir -p /var/log/storage
cd /var/log/storage

boot() {
    local day=$1 letters=(a b c d) n=0
    shift
    echo "${day}T00:00:01 kernel: booting"
    for serial; do echo "${day}T00:00:02 kernel: sd${letters[n++]}: attached, serial $serial"; done
}
routine() {
    for hour in $(seq -w "$2" "$3"); do
        for minute in $(seq -w 5 5 55); do echo "${1}T$hour:$minute:00 zed: tank: $((10#$hour * 7 + 10#$minute)) writes, 0 errors"; done
    done
}
{
    boot 2026-03-09 WX41-7731 WX41-0958 ZL20-4416 ZL20-8802
    routine 2026-03-09 01 11
    echo "2026-03-09T11:57:10 smartd: sda: temperature 51 C, above its limit"
    routine 2026-03-09 12 22
    echo "2026-03-09T22:58:41 kernel: sdc: I/O error, sector 88120345"
    echo "2026-03-09T23:40:02 kernel: sdb: I/O error, sector 1204"
} | gzip > kern.log.2.gz
{
    boot 2026-03-10 ZL20-4416 WX41-7731 ZL20-8802 WX41-0958
    routine 2026-03-10 01 20
    for second in $(seq 10 49); do echo "2026-03-10T21:03:$second kernel: sdd: I/O error, sector 12$second"; done
} > kern.log.1
{
    echo "2026-03-11T01:12:09 kernel: sdc: I/O error, sector 77410"
    echo "2026-03-11T01:12:10 zed: tank: suspended, now read-only"
} > kern.log
