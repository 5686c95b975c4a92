import { copyFileSync, linkSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { compiledLibraries, llamaSource, prebuiltLibraries } from "./llama-cpp.ts";
import { buildFolder, root, run, step } from "./steps.ts";

export interface NativeOptions {
  readonly cuda: boolean;
  readonly fromSource: boolean;
}

/** A folder with llguidance's static library and header. */
export function guidanceLibrary(): string {
  const crate = join(root, "ffi/rust");
  const inputs = ["Cargo.toml", "Cargo.lock", "src/lib.rs"].map((name) => readFileSync(join(crate, name)));
  return step("llguidance", inputs, (draft) => {
    const target = join(buildFolder, "cargo");
    run("cargo", ["build", "--release", "--locked", "--target-dir", target], crate);
    for (const name of ["libplumbline_llguidance.a", "llguidance.h"]) {
      copyFileSync(join(target, "release", name), join(draft, name));
    }
  });
}

/** The compiler's options for each copy of the files in `native/simd`. */
export const instructionSets: Readonly<Record<string, readonly string[]>> = {
  plain: [],
  ...(process.arch === "x64" && { avx2: ["-mavx2", "-mfma", "-mf16c"], avx512: ["-mavx512f", "-mfma"] }),
};

const linkFlags = [
  ...["-shared", "-s", "-pthread", "-Wl,-rpath,$ORIGIN,--gc-sections,--exclude-libs,ALL,--no-undefined"],
  // ggml never unloads, and holds pointers to our hooks. Deno closes a library when the isolate that opened it ends.
  "-Wl,-z,nodelete",
];

function compileLayer(libraries: string): string {
  const folder = join(root, "ffi/native");
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => /\.(cpp|h)$/.test(path))
    .sort();
  const sources = (simd: boolean): string[] =>
    files.filter((path) => path.endsWith(".cpp") && dirname(path).endsWith("simd") === simd);
  const guidance = guidanceLibrary();
  const flags = [
    "-std=c++17",
    "-O3",
    "-I.",
    "-fPIC",
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
  ];
  const inputs = [
    basename(libraries),
    basename(guidance),
    ...flags,
    ...linkFlags,
    ...files.map((name) => readFileSync(join(folder, name))),
  ];
  return step("layer", inputs, (draft) => {
    const objects = Object.entries(instructionSets).flatMap(([set, options]) =>
      sources(true).map((source) => {
        const object = join(draft, `${basename(source)}.${set}.o`);
        run("c++", [...flags, ...options, `-DPL_SET=${set}`, "-c", source, "-o", object], folder);
        return object;
      }),
    );
    const headers = ["include", "src", "ggml/include", "ggml/src"].map((path) => join(llamaSource(), path));
    const linked = readdirSync(libraries).filter((name) => /^lib(llama|ggml|ggml-base)\./.test(name));
    run(
      "c++",
      [
        ...flags,
        ...[...headers, guidance].flatMap((path) => ["-isystem", path]),
        ...sources(false),
        ...objects,
        ...linked.map((name) => join(libraries, name)),
        join(guidance, "libplumbline_llguidance.a"),
        ...linkFlags,
        ...["-o", join(draft, "libplumbline.so")],
      ],
      folder,
    );
    for (const object of objects) rmSync(object);
  });
}

/** Gathers every native library in one folder, which becomes `.build/lib`, where the source looks for them. */
export function buildNative({ cuda, fromSource }: NativeOptions): string {
  const libraries = fromSource ? compiledLibraries : prebuiltLibraries;
  const core = libraries("cpu");
  const parts = [core, compileLayer(core)];
  const gpu = cuda ? libraries("cuda") : undefined;
  const folder = step(
    "lib",
    [...parts, gpu ?? ""].map((part) => basename(part)),
    (draft) => {
      for (const part of parts) for (const name of readdirSync(part)) linkSync(join(part, name), join(draft, name));
      if (gpu === undefined) return;
      // In a folder of its own, or ggml would load it along with the CPU variants.
      mkdirSync(join(draft, "cuda"));
      linkSync(join(gpu, "libggml-cuda.so"), join(draft, "cuda/libggml-cuda.so"));
    },
  );
  const link = join(buildFolder, `lib.${process.pid}`);
  symlinkSync(basename(folder), link);
  renameSync(link, join(buildFolder, "lib"));
  return folder;
}
