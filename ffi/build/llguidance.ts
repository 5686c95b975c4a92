// Builds llguidance, with one change to its source.

import { copyFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BuildError, buildFolder, root, run, step } from "./steps.ts";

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

/** Copies the locked version's source to `folder`, and puts each change before its line. */
function copyChanged(crate: string, folder: string): void {
  const words = ["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"];
  const { packages } = JSON.parse(run("cargo", words, crate)) as {
    packages: { name: string; manifest_path: string }[];
  };
  cpSync(dirname(packages.find(({ name }) => name === "llguidance")?.manifest_path ?? ""), folder, { recursive: true });
  const path = join(folder, "src/earley/lexer.rs");
  let source = readFileSync(path, "utf8");
  for (const [line, change] of lexerChanges) {
    if (source.split(line).length !== 2)
      throw new BuildError(`${path} has changed. See if it still needs "${change}".`);
    source = source.replace(line, `${change}\n${line}`);
  }
  writeFileSync(path, source);
}

/** A folder with llguidance's static library and header. */
export function guidanceLibrary(): string {
  const crate = join(root, "ffi/rust");
  const files = ["Cargo.toml", "Cargo.lock", "src/lib.rs"];
  return step(
    "llguidance",
    [...files.map((name) => readFileSync(join(crate, name))), ...lexerChanges.flat()],
    (draft) => {
      // The change is an entry in the lock file too, so the build runs on a copy. Every other version stays as locked.
      const copy = join(draft, "crate");
      for (const name of files) cpSync(join(crate, name), join(copy, name));
      copyChanged(crate, join(draft, "changed"));
      const target = join(buildFolder, "cargo");
      const patch = `patch.crates-io.llguidance.path=${JSON.stringify(join(draft, "changed"))}`;
      run("cargo", ["build", "--release", "--config", patch, "--target-dir", target], copy);
      for (const name of ["libplumbline_llguidance.a", "llguidance.h"]) {
        copyFileSync(join(target, "release", name), join(draft, name));
      }
      for (const spare of ["crate", "changed"]) rmSync(join(draft, spare), { recursive: true });
    },
  );
}
