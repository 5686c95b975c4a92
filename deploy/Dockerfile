# Build the executable first, and give its folder as the context:
#   bun run build.ts && docker build -f deploy/Dockerfile -t plumbline dist
# The default base has the CUDA runtime and cuBLAS. For the CPU alone: --build-arg BASE=ubuntu:24.04
ARG BASE=nvidia/cuda:13.0.0-runtime-ubuntu24.04
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /cache plumbline \
    && install -d -o plumbline -g plumbline /cache
COPY plumbline /usr/local/bin/plumbline

USER 10001
ENV HOME=/cache PLUMBLINE_CACHE=/cache/plumbline HF_HOME=/cache/huggingface
VOLUME /cache
EXPOSE 8000
HEALTHCHECK --start-period=30m CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8000/health"]
# As with vLLM's image, the arguments are the model and its flags.
# Under tini, a signal also stops the start while native code is quantising a model.
ENTRYPOINT ["tini", "--", "plumbline", "serve", "--host", "0.0.0.0"]
