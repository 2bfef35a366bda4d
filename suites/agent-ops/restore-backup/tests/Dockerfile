FROM debian:12-slim
COPY test.sh customers.csv /tests/
