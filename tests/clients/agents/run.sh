#!/bin/sh
# Installs the coding agents, about 1 GB, and runs their recipes in docs/clients.md against dist/plumbline.
# PLUMBLINE_AGENTS names another folder to install them in. Arguments go to `bun test`.
set -eu
cd "$(dirname "$0")/../../.."
PATH=$PWD/node_modules/.bin:$PATH
export PLUMBLINE_AGENTS="${PLUMBLINE_AGENTS:-$PWD/.build/agents}"
export PLUMBLINE_EXECUTABLE="${PLUMBLINE_EXECUTABLE:-$PWD/dist/plumbline}"

npm install --prefix "$PLUMBLINE_AGENTS" --ignore-scripts --no-audit --no-fund \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5
bun test ./tests/clients/agents/recipes.ts "$@"
