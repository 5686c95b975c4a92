#!/bin/sh
# `npm test`: builds the executable, tests it under Bun, and tests the source under Deno.
set -eu
npm run setup
npm ci --prefix tests/clients --no-audit --no-fund
PLUMBLINE_EXECUTABLE=$PWD/dist/plumbline bun test
deno task test
