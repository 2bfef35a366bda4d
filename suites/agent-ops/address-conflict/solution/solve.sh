#!/bin/bash
set -e
sed -i '1,/^$/ s|ip=192.0.2.23/|ip=192.0.2.25/|' /srv/pve/lxc/114.conf
