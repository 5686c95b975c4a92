// Each type's matrix product on one core: its share of the core's peak, and its ratio to ggml's.
import { execFileSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { includeFolders, linkedLibraries } from "../ffi/build/native.ts";
import { compile, glueUnits, simdUnits } from "../ffi/build/objects.ts";
import { root, run, step } from "../ffi/build/steps.ts";
import { instructionSets } from "../ffi/instruction-sets.ts";
import { supportedSets } from "../ffi/kernels.ts";
import { coreFolder } from "../ffi/library.ts";

const tokenCounts = [1, 8, 128];

export function productsTable(): string {
  const forced = supportedSets().find(({ name }) => name === process.env.PLUMBLINE_CPU_KERNELS);
  const set = forced ?? supportedSets().at(-1);
  if (set?.ggmlVariant === undefined) return "Products: skipped, since this processor uses ggml's.";
  const libraries = realpathSync(coreFolder());
  const objects = compile([
    ...instructionSets.flatMap((each) => simdUnits(each)),
    ...glueUnits(includeFolders()),
    ...glueUnits(includeFolders(), set.options, [join(root, "bench/products.cpp")]),
  ]);
  const words = [...objects, ...linkedLibraries(libraries), "-pthread", "-rdynamic", `-Wl,-rpath,${libraries}`];
  const folder = step("products", words, (draft) => run("c++", [...words, "-o", join(draft, "products")]));
  const variant = forced ? join(libraries, `libggml-cpu-${set.ggmlVariant}.so`) : "";
  const settings = [libraries, variant, instructionSets.indexOf(set), ...tokenCounts].map(String);
  const lines = execFileSync(join(folder, "products"), settings, { encoding: "utf8" }).trim().split("\n");
  const rows = lines.map((line) => {
    const [type = "", ...numbers] = line.split(" ");
    const [peak = 0, ...rates] = numbers.map(Number);
    const cells = tokenCounts.map((_, index) => {
      const [ours = 0, stock = 0] = rates.slice(2 * index);
      return `${ours.toFixed(0)} (${(ours / stock).toFixed(1)}x)`;
    });
    const share = `${((100 * (rates.at(-2) ?? 0)) / peak).toFixed(0)}%`;
    return `| ${[type.toUpperCase(), ...cells, peak.toFixed(0), share].join(" | ")} |`;
  });
  return [
    `A product of 4,096 by 2,560 on one core with ${set.name}, in Gop/s and as a ratio to ggml's. The best of five.\n`,
    `| Weights | ${tokenCounts.map((count) => `${count} token${count > 1 ? "s" : ""}`).join(" | ")} | Peak | Share at ${tokenCounts.at(-1)} |`,
    `|---|${"---:|".repeat(tokenCounts.length + 2)}`,
    ...rows,
  ].join("\n");
}
