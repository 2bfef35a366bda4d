FROM python:3.12-slim
# The verifier has no network, so its tools are installed now.
RUN pip install --no-cache-dir litellm==1.116.0
# RewardKit asks for Python 3.12, and a Debian 12 sandbox has 3.11 in place of this image. See tests/test.sh.
RUN pip install --no-cache-dir --no-deps --ignore-requires-python harbor-rewardkit==0.2.3
WORKDIR /app
COPY events.log .
