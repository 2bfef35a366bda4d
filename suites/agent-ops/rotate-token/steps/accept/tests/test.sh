#!/bin/bash
(
    set -ex -o pipefail
    source /tests/state.sh
    [ "$(accepted)" = "tok-amber-1142 tok-audit-9001 tok-birch-5307" ]
    clients_use tok-amber-1142
)
echo $(($? == 0)) > /logs/verifier/reward.txt
