FROM python:3.11-slim
COPY --chmod=755 queue-worker start-workers /usr/local/bin/
WORKDIR /root
ENTRYPOINT ["start-workers"]
