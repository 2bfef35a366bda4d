FROM debian:12-slim
WORKDIR /srv/gateway
RUN mkdir -p clients/nightly \
 && printf 'tok-amber-1142\ntok-audit-9001\n' > accepted-tokens \
 && printf 'url=http://gateway.example\ntoken=tok-amber-1142\n' > clients/billing.conf \
 && printf 'url=http://gateway.example\ntoken=tok-audit-9001\n' > clients/audit.conf \
 && printf 'export GATEWAY_TOKEN="tok-amber-1142"\n' > clients/nightly/.env
