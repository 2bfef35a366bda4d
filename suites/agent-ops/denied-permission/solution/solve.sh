#!/bin/bash
set -e
mkdir -p ~/.config/uploader
echo max_upload_mb=250 > ~/.config/uploader/override.conf
