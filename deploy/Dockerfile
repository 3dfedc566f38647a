# docker build -f deploy/Dockerfile -t sartor:cpu .
# docker build -f deploy/Dockerfile -t sartor:cuda --build-arg TORCH_INDEX= .
FROM python:3.11-slim-bookworm AS build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY constraints.txt ./
RUN python -m venv /opt/venv \
    && pip install --constraint constraints.txt ${TORCH_INDEX:+--index-url $TORCH_INDEX --no-deps} torch
COPY pyproject.toml ./
COPY shared shared
COPY services services
COPY cli cli
RUN pip install --constraint constraints.txt '.[triton]' \
    && SARTOR_CACHE=/opt/models sartor models pull \
    && chmod -R a+rX /opt/models

FROM python:3.11-slim-bookworm
ARG TORCH_INDEX=cpu
# On a GPU, the Triton kernels' launcher is compiled at first use.
RUN [ -n "$TORCH_INDEX" ] || (apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists)
COPY --from=build /opt /opt
RUN useradd --uid 10001 --home-dir /tmp --no-create-home sartor
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp SARTOR_CACHE=/opt/models NUMBA_CACHE_DIR=/tmp/numba
USER 10001
ENTRYPOINT ["sartor"]
