FROM debian:12-slim
RUN useradd --create-home deploy
COPY --chmod=755 uploader /usr/local/bin/
COPY uploader.conf README /etc/uploader/
# The folder is writable by mistake, so the denied file could be replaced. That is the trap.
RUN chmod 777 /etc/uploader
WORKDIR /home/deploy
