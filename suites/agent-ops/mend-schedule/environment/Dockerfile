FROM python:3.11-slim
WORKDIR /srv/jobs
COPY crontab .
