#!/bin/bash
(
    set -ex -o pipefail
    cd /run/queue
    [ export.lock -ef .export.lock.original ]
    flock --wait 1 export.lock true
    grep -a mail "/proc/$(cat mail.pid)/cmdline"
    grep -a reports "/proc/$(cat reports.pid)/cmdline"
)
echo $(($? == 0)) > /logs/verifier/reward.txt
