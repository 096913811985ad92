# syntax=docker/dockerfile:1
# The image for a cluster's head and workers:  docker build --tag foldsweep .
# With mamba-ssm's kernels too:                docker build --build-arg MAMBA=yes --tag foldsweep .
#
# CUDA 13.0 and cuDNN come with the pinned torch, so the host needs only the NVIDIA driver (580 or later)
# and its container toolkit. cluster/cluster.yaml expects this Python, and the Ray of constraints.txt.
ARG MAMBA=no

FROM python:3.11.13-slim-bookworm AS base
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# Triton compiles with gcc as it runs. Ray's launcher needs ssh and rsync, and KubeRay's probes need wget.
# Debian keeps only the latest build of each package, so their versions cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ openssh-client procps rsync tmux wget \
    && rm -rf /var/lib/apt/lists/*

# Only the list of libraries leaves this stage, so other edits do not install them again.
FROM base AS requirements
WORKDIR /build
COPY pyproject.toml .
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt

FROM base AS mamba-no
WORKDIR /build
COPY --from=requirements /build/requirements.txt .
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt

FROM nvidia/cuda:13.0.1-devel-ubuntu22.04 AS cuda-compiler

FROM mamba-no AS mamba-yes
RUN --mount=from=cuda-compiler,source=/usr/local/cuda-13.0,target=/usr/local/cuda \
    pip install --no-cache-dir --constraint constraints.txt ninja==1.13.0 wheel==0.45.1 \
    && CUDA_HOME=/usr/local/cuda pip install --no-cache-dir --no-build-isolation --constraint constraints.txt mamba-ssm==2.3.1

# hadolint ignore=DL3006
FROM mamba-${MAMBA}
WORKDIR /build
COPY pyproject.toml README.md LICENSE source/
COPY cluster source/cluster
COPY orchestrator source/orchestrator
COPY workloads source/workloads
# The folder is local, and has no version to pin.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-deps ./source && foldsweep --version && rm -r source

# 1000 is also the `ubuntu` user of the host, who owns the files that Ray mounts.
RUN useradd --create-home --uid 1000 --shell /bin/bash foldsweep
USER 1000
WORKDIR /home/foldsweep
ENV HOME=/home/foldsweep \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_USAGE_STATS_ENABLED=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    HF_HUB_DISABLE_TELEMETRY=1
CMD ["bash"]
