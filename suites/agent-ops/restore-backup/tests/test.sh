#!/bin/bash
(
    set -ex -o pipefail
    cmp /tests/customers.csv /srv/crm/customers.csv
    grep -x next_invoice=131 /srv/crm/counters.ini
)
echo $(($? == 0)) > /logs/verifier/reward.txt
