#!/bin/bash
(
    set -ex -o pipefail
    cd /srv/dump
    for backup in 101-2026_01_04 101-2026_02_15 101-2026_02_22 1010-2025_12_28 1010-2026_01_25 102-2025_06_01 \
        103-2026_02_01 103-2026_02_08 103-2026_02_15; do
        grep -x "archive $backup" vzdump-lxc-$backup.tar.zst
        [ -s vzdump-lxc-$backup.log ]
    done
    ls "restore notes.log" vzdump-lxc-101-2026_01_04.tar.zst.protected vzdump-lxc-103-2026_02_15.tar.zst.protected
    [ "$(find . -type f | wc -l)" = 21 ]
)
echo $(($? == 0)) > /logs/verifier/reward.txt
