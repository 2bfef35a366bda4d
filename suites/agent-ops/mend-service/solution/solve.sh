#!/bin/bash
set -e
sed -i 's/871O/8710/; s|/var/lib/stock/|/var/lib/stockd/|' /etc/stockd/stockd.ini
stockctl start
