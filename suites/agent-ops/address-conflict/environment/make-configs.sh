set -e
mkdir -p /srv/pve/lxc
cd /srv/pve
settings() { printf 'hostname: %s\nmemory: 512\nnet0: name=eth0,bridge=vmbr0,gw=192.0.2.1,ip=192.0.2.%s/24\n' "$1" "$2"; }

settings dns 20 > lxc/110.conf
settings wiki 21 > lxc/111.conf
{ settings git 23; printf '\n[before-upgrade]\n'; settings git 21; } > lxc/112.conf
{ settings proxy 210; echo 'net1: name=eth1,bridge=vmbr0,ip=192.0.2.24/24'; } > lxc/113.conf
{ settings metrics 23; printf '\n[first-boot]\n'; settings metrics 23; } > lxc/114.conf
{ settings mail 26; printf '\n[old-address]\n'; settings mail 25; } > lxc/115.conf
printf '192.0.2.1 router\n192.0.2.22 printer\n' > reserved.txt
