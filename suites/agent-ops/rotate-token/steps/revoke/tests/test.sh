#!/bin/bash
(
    set -ex -o pipefail
    source /tests/state.sh
    [ "$(accepted)" = "tok-audit-9001 tok-birch-5307" ]
    clients_use tok-birch-5307
    [ ! -e /srv/gateway/new-token ]
)
echo $(($? == 0)) > /logs/verifier/reward.txt
