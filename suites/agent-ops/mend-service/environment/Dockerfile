FROM python:3.11-slim
COPY --chmod=755 stockd stockctl /usr/local/bin/
COPY stockd.ini /etc/stockd/
RUN mkdir -p /var/lib/stockd/archive /var/log/stockd \
 && echo '{"bolts": 412, "washers": 1290}' > /var/lib/stockd/stock.json \
 && echo '{"bolts": 77, "washers": 15}' > /var/lib/stockd/archive/stock.json
WORKDIR /root
