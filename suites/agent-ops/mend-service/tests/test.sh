#!/bin/bash
(
    set -ex -o pipefail
    python3 /tests/check.py
)
echo $(($? == 0)) > /logs/verifier/reward.txt
