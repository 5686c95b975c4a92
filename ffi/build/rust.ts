// Builds the Rust crate: llguidance, with one change to its source, and the decoders of pictures and sound.

import { copyFileSync, cpSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BuildError, buildFolder, root, run, step } from "./steps.ts";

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

/** A copy of the locked version's source, with each change before its line. */
function changedGuidance(): string {
  const version = /^llguidance = .*/m.exec(readFileSync(join(crate, "Cargo.toml"), "utf8"))?.[0] ?? "";
  return step("llguidance", [version, ...lexerChanges.flat()], (draft) => {
    const words = ["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"];
    const { packages } = JSON.parse(run("cargo", words, crate)) as {
      packages: { name: string; manifest_path: string }[];
    };
    cpSync(dirname(packages.find(({ name }) => name === "llguidance")?.manifest_path ?? ""), draft, {
      recursive: true,
    });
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

/** The crate's static library. */
export function rustLibrary(): string {
  const sources = readdirSync(join(crate, "src")).map((name) => `src/${name}`);
  const files = ["Cargo.toml", "Cargo.lock", ...sources.sort()];
  const name = "libplumbline_rust.a";
  const inputs = [...files.map((file) => readFileSync(join(crate, file))), ...lexerChanges.flat()];
  const folder = step("rust", inputs, (draft) => {
    // The change is an entry in the lock file too, so the build runs on a copy. Every other version stays as locked.
    const copy = join(draft, "crate");
    for (const file of files) cpSync(join(crate, file), join(copy, file));
    const target = join(buildFolder, "cargo");
    const patch = `patch.crates-io.llguidance.path=${JSON.stringify(realpathSync(changedGuidance()))}`;
    run("cargo", ["build", "--release", "--config", patch, "--target-dir", target], copy);
    copyFileSync(join(target, "release", name), join(draft, name));
    rmSync(copy, { recursive: true });
  });
  return join(folder, name);
}

/** The folder with llguidance.h. */
export const guidanceHeaders: () => string = changedGuidance;
