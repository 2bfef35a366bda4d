#!/bin/bash
(
    set -ex -o pipefail
    cd /srv/pve/lxc
    net=name=eth0,bridge=vmbr0,gw=192.0.2.1,ip=192.0.2
    diff <(grep . 114.conf) <(printf '%s\n' "hostname: metrics" "memory: 512" "net0: $net.25/24" \
        "[first-boot]" "hostname: metrics" "memory: 512" "net0: $net.23/24")
)
echo $(($? == 0)) > /logs/verifier/reward.txt
