#!/bin/sh
# Installs lm-eval and vLLM, about 9 GB, and runs the first and `vllm bench serve` against dist/plumbline.
# PLUMBLINE_HARNESSES names another folder to install them in. Arguments go to `bun test`.
set -eu
cd "$(dirname "$0")/../../.."
PATH=$PWD/node_modules/.bin:$PATH
export PLUMBLINE_HARNESSES="${PLUMBLINE_HARNESSES:-$PWD/.build/harnesses}"
export PLUMBLINE_EXECUTABLE="${PLUMBLINE_EXECUTABLE:-$PWD/dist/plumbline}"

python3 -m venv "$PLUMBLINE_HARNESSES"
"$PLUMBLINE_HARNESSES/bin/python" -m pip install --quiet --disable-pip-version-check uv
"$PLUMBLINE_HARNESSES/bin/uv" pip install --quiet --system-certs --python "$PLUMBLINE_HARNESSES/bin/python" \
  'lm-eval[api,hf]==0.4.13' vllm==0.35.0
bun test --timeout 900000 ./tests/clients/harnesses/harnesses.ts "$@"
