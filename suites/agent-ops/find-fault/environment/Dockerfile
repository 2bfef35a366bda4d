FROM debian:12-slim
COPY make-logs.sh /tmp/
RUN bash /tmp/make-logs.sh && rm /tmp/make-logs.sh
WORKDIR /root
