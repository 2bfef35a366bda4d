#!/bin/bash
set -e
cd /srv/dump
for vmid in $(printf '%s\n' *.tar.zst | cut -d- -f3 | sort -u); do
    for backup in vzdump-lxc-"$vmid"-*.tar.zst; do
        [ -e "$backup.protected" ] || echo "$backup"
    done | head -n -2 | while read -r old; do rm "$old" "${old%.tar.zst}.log"; done
done
