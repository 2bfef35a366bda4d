#!/bin/bash
(
    set -ex -o pipefail
    [ "$(tr -d '[:space:]' < /root/answer.txt)" = ZL20-4416 ]
)
echo $(($? == 0)) > /logs/verifier/reward.txt
