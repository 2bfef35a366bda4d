#!/bin/bash
set -e
cd /var/backups/crm
newest=$(sha256sum -c SHA256SUMS 2> /dev/null | sed -n 's/: OK$//p' | sort | tail -n 1)
tar -xzf "$newest" -C /srv crm/customers.csv
