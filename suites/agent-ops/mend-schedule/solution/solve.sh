#!/bin/bash
set -e
sed -i 's|^2 30 |30 2 |; s|^15 |*/15 |; s|^\* 4 |0 4 |; s|^45 18 1-5 \* \*|45 18 * * 1-5|' /srv/jobs/crontab
