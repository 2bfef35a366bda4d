#!/bin/bash
set -e
cd /var/log/storage
zcat -f kern.log.2.gz kern.log.1 kern.log |
    awk '/attached/ {serial[$3] = $NF} /I\/O error/ && !found++ {print serial[$3]}' > /root/answer.txt
