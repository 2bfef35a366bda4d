FROM python:3.12-slim
# The verifier has no network, so its tools are installed now.
RUN pip install --no-cache-dir litellm==1.116.0
# RewardKit asks for Python 3.12. It also runs on 3.11, which is what a Debian 12 sandbox has in place of this image.
RUN pip install --no-cache-dir --no-deps --ignore-requires-python harbor-rewardkit==0.2.3
WORKDIR /app
COPY events.log .
