FROM debian:12-slim
COPY make-configs.sh /tmp/
RUN bash /tmp/make-configs.sh && rm /tmp/make-configs.sh
WORKDIR /srv/pve
