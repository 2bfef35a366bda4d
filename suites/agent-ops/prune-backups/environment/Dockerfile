FROM debian:12-slim
WORKDIR /srv/dump
RUN for backup in 101-2026_01_04 101-2026_02_01 101-2026_02_08 101-2026_02_15 101-2026_02_22 \
                  1010-2025_11_30 1010-2025_12_28 1010-2026_01_25 102-2025_06_01 \
                  103-2026_02_01 103-2026_02_08 103-2026_02_15; do \
        echo "archive $backup" > vzdump-lxc-$backup.tar.zst; echo finished > vzdump-lxc-$backup.log; \
    done \
 && touch vzdump-lxc-101-2026_01_04.tar.zst.protected vzdump-lxc-103-2026_02_15.tar.zst.protected \
 && touch -d 2020-01-01 vzdump-lxc-101-2026_02_22.tar.zst \
 && echo "Ask before moving these." > "restore notes.log"
