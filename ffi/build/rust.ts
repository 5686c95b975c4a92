// Builds the Rust crate: llguidance, with one change to its source, and the decoders of pictures and sound.

import { copyFileSync, cpSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SOUND_PROGRAM } from "../sound.ts";
import { opusLibrary } from "./opus.ts";
import { BuildError, buildFolder, root, run, step } from "./steps.ts";
import type { Target } from "./target.ts";

const crate = join(root, "ffi/rust");

/**
 * llguidance limits all of its work on regular expressions but that for a lexeme's first byte. There an intersection of
 * two short patterns can take all the memory there is. A unit of fuel is about 100 ns.
 */
const lexerChanges = [
  ["let s0 = dfa.initial_state(", "dfa.set_fuel(5_000_000);"],
  [
    "let lex = Lexer {",
    'anyhow::ensure!(!dfa.has_error(), "fuel exhausted on a first byte"); dfa.set_fuel(5_000_000);',
  ],
] as const;

/** The folder with the locked version of a crate that we depend on. */
export function crateFolder(wanted: string): string {
  const words = ["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"];
  const { packages } = JSON.parse(run("cargo", words, crate)) as {
    packages: { name: string; manifest_path: string }[];
  };
  return dirname(packages.find(({ name }) => name === wanted)?.manifest_path ?? "");
}

/** A copy of the locked version's source, with each change before its line. */
function changedGuidance(): string {
  const version = /^llguidance = .*/m.exec(readFileSync(join(crate, "Cargo.toml"), "utf8"))?.[0] ?? "";
  return step("llguidance", [version, ...lexerChanges.flat()], (draft) => {
    cpSync(crateFolder("llguidance"), draft, { recursive: true });
    const path = join(draft, "src/earley/lexer.rs");
    let source = readFileSync(path, "utf8");
    for (const [line, change] of lexerChanges) {
      if (source.split(line).length !== 2)
        throw new BuildError(`${path} has changed. See if it still needs "${change}".`);
      source = source.replace(line, `${change}\n${line}`);
    }
    writeFileSync(path, source);
  });
}

const LIBRARY = "libplumbline_rust.a";

/** The folder with the crate's static library and its program. */
function builtCrate(target: Target): string {
  const { cross, compiler, quick } = target;
  const sources = readdirSync(join(crate, "src"), { recursive: true, encoding: "utf8" });
  const files = ["Cargo.toml", "Cargo.lock", ...sources.flatMap((name) => (name.endsWith(".rs") ? `src/${name}` : []))];
  const contents = [...files.sort(), "../build/opus.ts"].map((file) => readFileSync(join(crate, file)));
  return step("rust", [...contents, ...lexerChanges.flat(), target.processor, ...(quick ? ["quick"] : [])], (draft) => {
    // The change is an entry in the lock file too, so the build runs on a copy. Every other version stays as locked.
    const copy = join(draft, "crate");
    for (const file of files) cpSync(join(crate, file), join(copy, file));
    const out = join(buildFolder, "cargo");
    const settings = Object.entries({
      "patch.crates-io.llguidance.path": realpathSync(changedGuidance()),
      "env.OPUS_LIB_DIR": opusLibrary(join(crateFolder("opusic-sys"), "opus"), target),
      "env.OPUS_LIB_STATIC": "true",
      ...(quick && { "profile.release.opt-level": 0 }),
      ...(cross && { "build.target": cross, [`target.${cross}.linker`]: compiler }),
    }).flatMap(([key, value]) => ["--config", `${key}=${JSON.stringify(value)}`]);
    run("cargo", ["build", "--release", ...settings, "--target-dir", out], copy);
    for (const name of [LIBRARY, SOUND_PROGRAM])
      copyFileSync(join(out, cross ?? "", "release", name), join(draft, name));
    rmSync(copy, { recursive: true });
  });
}

export const rustLibrary = (target: Target): string => join(builtCrate(target), LIBRARY);
export const soundProgram = (target: Target): string => join(builtCrate(target), SOUND_PROGRAM);

/** The folder with llguidance.h. */
export const guidanceHeaders: () => string = changedGuidance;
