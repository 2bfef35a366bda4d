FROM debian:12-slim
COPY make-backups.sh /tmp/
RUN bash /tmp/make-backups.sh && rm /tmp/make-backups.sh
WORKDIR /root
