#!/bin/bash
set -e
grep -rl tok-amber-1142 clients | xargs sed -i s/tok-amber-1142/tok-birch-5307/
