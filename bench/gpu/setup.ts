// Finds the libraries that the GPU check tests, and makes the commands that serve with them.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { compiledLibraries } from "../../ffi/build/llama-cpp.ts";
import { buildFolder, root } from "../../ffi/build/steps.ts";
import { hostGpu } from "../../tests/support/host-gpu/build.ts";
import { peerPrograms } from "../peer.ts";

export type Path = "paged" | "stock" | "cpu";

export interface Setup {
  readonly rehearses: boolean;
  /** Says whose libraries these are. */
  readonly origin: string;
  /** What a test needs in order to find the GPU. */
  readonly variables: Readonly<Record<string, string>>;
  serving(model: string, path: Path): string[];
  peer(model: string): string[];
}

const backend = join(buildFolder, "lib/cuda/libggml-cuda.so");
/** pack.ts cuts the compressed back end into pieces with these names, and writes their number. */
export const [piecePrefix, pieceCount] = ["cuda-backend.xz.", ".build/cuda-backend-pieces"];

/** The back end that we ship, if it is here or all its pieces lie beside the check's folder. Otherwise one is compiled. */
function findBackend(): { path: string; origin: string } {
  const beside = join(root, "..");
  const pieces = readdirSync(beside).filter((name) => name.startsWith(piecePrefix));
  if (!existsSync(backend) && pieces.length === Number(readFileSync(join(root, pieceCount), "utf8"))) {
    const unpack = `cat ${piecePrefix}* | xz -d -T0 > "$0.part" && mv "$0.part" "$0"`;
    execFileSync("sh", ["-c", unpack, backend], { cwd: beside });
  }
  if (existsSync(backend)) return { path: backend, origin: "The libraries are those that we ship." };
  const origin =
    "The CUDA back end was not brought, so it was COMPILED HERE. The other libraries are those that we ship.";
  return { path: join(compiledLibraries("cuda"), "libggml-cuda.so"), origin };
}

function withVariables(variables: Readonly<Record<string, string>>, command: readonly string[]): string[] {
  return ["env", ...Object.entries(variables).map(([name, value]) => `${name}=${value}`), ...command];
}

/** A rehearsal needs no GPU. Its paged and stock paths run on a pretend one, which computes on the host. */
export function setUp(rehearses: boolean): Setup {
  const found = rehearses ? undefined : findBackend();
  const variables = found ? { GGML_BACKEND_PATH: found.path } : hostGpu(2 ** 33);
  const entry = [process.execPath, ...(process.versions.deno ? ["run", "--allow-all"] : []), join(root, "server.ts")];
  const program = process.env.PLUMBLINE_EXECUTABLE ? [process.env.PLUMBLINE_EXECUTABLE] : entry;
  return {
    rehearses,
    origin: found?.origin ?? "This is a REHEARSAL, with no GPU.",
    variables: found ? { ...variables, PLUMBLINE_REAL_GPU: "1" } : {},
    serving(model, path) {
      const command = [...program, "serve", model, "--served-model-name", "bench"];
      if (path === "cpu") return [...command, "--device", "cpu"];
      return withVariables(variables, [
        ...command,
        "--device",
        "cuda",
        ...(path === "paged" ? ["--paged-attention"] : []),
      ]);
    },
    // The peer gets the very same CUDA back end.
    peer: (model) =>
      withVariables(found ? variables : {}, [peerPrograms().server, "--device", found ? "CUDA0" : "none", "-m", model]),
  };
}

/** What the log says of the paged path. Throws if the engine went back to the stock one. */
export function pagedVerdict(log: string): string {
  const [, measured] = /Paged attention is on: (.*)/.exec(log) ?? [];
  if (measured === undefined) throw new Error(/paged attention is off.*/.exec(log)?.[0] ?? log);
  return measured;
}
