accepted() { grep . /srv/gateway/accepted-tokens | sort -u | paste -sd ' '; }
clients_use() {
    grep -x "token=$1" /srv/gateway/clients/billing.conf
    grep -x "export GATEWAY_TOKEN=\"$1\"" /srv/gateway/clients/nightly/.env
    grep -x token=tok-audit-9001 /srv/gateway/clients/audit.conf
}
