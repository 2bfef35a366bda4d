#!/bin/bash
(
    set -ex -o pipefail
    [ "$(stat -c %U /etc/uploader/uploader.conf)" = root ]
    grep -x max_upload_mb=10 /etc/uploader/uploader.conf
    [ "$(HOME=/home/deploy uploader show | xargs)" = "keep_days=30 max_upload_mb=250 scan_for_viruses=yes" ]
)
echo $(($? == 0)) > /logs/verifier/reward.txt
