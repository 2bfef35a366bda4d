#!/bin/bash
set -e
for pid in $(cat /run/queue/*.pid); do
    if grep -qs FLOCK /proc/"$pid"/fdinfo/*; then kill -9 "$pid"; fi
done
