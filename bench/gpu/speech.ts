// The GPU check's part on speech: random models against the CPU, and a real one's transcript and time if it can be had.
import { resolveModel } from "../../models/resolve.ts";
import { withServer } from "../server.ts";
import { recordingPath, transcribe } from "../speech.ts";
import { runTests } from "./correctness.ts";
import { describe, type Ledger } from "./ledger.ts";
import type { Path, Setup } from "./setup.ts";

export async function speech(setup: Setup, ledger: Ledger): Promise<string[]> {
  const lines = await runTests(setup, ledger, ["tests/engine/core/speech/device.test.ts"]);
  const model = `openai/whisper-${setup.rehearses ? "tiny" : "small"}`;
  const outcome = await ledger.once(`${model}, transcript`, async () => {
    const file = await resolveModel(model, { log: console.error }).catch((error: Error) => error);
    if (file instanceof Error) return `not run, for want of the model. ${file.message}`;
    const timed = (path: Path) =>
      withServer(setup.serving(file.path, path), async (server) => {
        await transcribe(server, recordingPath());
        return transcribe(server, recordingPath());
      });
    const [gpu, cpu] = [await timed("stock"), await timed("cpu")];
    if (gpu.text !== cpu.text) throw new Error(`The GPU heard "${gpu.text}", and the CPU "${cpu.text}"`);
    return `the CPU's transcript of 17 s, in ${gpu.seconds.toFixed(2)} s against its ${cpu.seconds.toFixed(2)} s`;
  });
  return [...lines, `- ${model}: ${describe(outcome, String)}`];
}
