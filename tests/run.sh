#!/bin/sh
# Runs the tests. CONTRIBUTING.md says what each mode needs.
#   all    `npm test`: builds the executable, runs every test against it under Bun, and then those of `deno`
#   quick  `npm run test:quick`: all but the slow tests, on the source under Bun. Needs a build, and downloads nothing
#   deno   `npm run test:deno`: the tests of what a runtime can change, on the source under Deno
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/node_modules/.bin:$PATH

# These download, need other programs, compile C++, wait on timers, start many servers, or run thousands of steps.
slow='arm clients e2e oracle packaging wire/shared-cases wire/families ffi/native ffi/cpu-graph
  api/page/page api/http/streams cli/check cli/commands/serve cli/commands/dry-run models/hub
  engine/chat/public-templates engine/core/same-answers engine/core/model-loader/device
  engine/core/model-loader/placement engine/core/model-loader/cpu-kernels engine/core/paged engine/tokenizer/encode
  engine/grammar/fuzz cli/commands/signals api/http/stalls engine/inputs/input-workers
  engine/inputs/sound/formats api/http/forms api/page/images cli/startup/images engine/core/vision
  engine/core/speech/device engine/core/adapters engine/core/spec-decode/serving engine/core/spec-decode/mtp-head
  engine/core/spec-decode/draft-model engine/chat/slips cli/cuda cli/commands/doctor
  engine/core/model-loader/vulkan engine/core/model-loader/shared-memory ffi/cuda/driver'

# Listening and streaming, FFI, worker threads, child processes and signals, files, fetch, and imports of text.
runtime='api/http api/batch api/page/parts.test.ts cli/commands cli/startup engine/client engine/inputs ffi models
  engine/core/model-loader/cpu-kernels.test.ts engine/core/model-loader/storage.test.ts
  compatibility wire/contract.test.ts e2e/serving.test.ts e2e/admin.test.ts e2e/speech.test.ts e2e/lora.test.ts'

# shellcheck disable=SC2046,SC2086 # The lists are separate words.
case ${1:-all} in
  all)
    npm run setup
    npm ci --prefix tests/clients --no-audit --no-fund
    PLUMBLINE_EXECUTABLE=$PWD/dist/plumbline bun test --parallel --timeout 120000 # Bun ignores the limit that a hook asks for.
    sh tests/run.sh deno
    ;;
  quick)
    set -f
    PLUMBLINE_EFFORT=${PLUMBLINE_EFFORT:-0.2} bun test --parallel --only-failures --timeout 120000 \
      $(printf -- '--path-ignore-patterns=tests/%s{.test.ts,/**} ' $slow)
    ;;
  deno) deno task test $(printf 'tests/%s ' $runtime) ;;
  *)
    echo "Usage: sh tests/run.sh [all|quick|deno]" >&2
    exit 2
    ;;
esac
