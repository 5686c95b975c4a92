import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const layers = ["cli", "api", "engine", "models", "ffi"];
const sources = layers.flatMap((layer) =>
  readdirSync(join(root, layer), { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => ({ layer, path: join(layer, name), text: readFileSync(join(root, layer, name), "utf8") })),
);

test("imports run one way: cli, api, engine, models, ffi", () => {
  const imports = sources.flatMap(({ layer, path, text }) =>
    [...text.matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g)].map(([, target]) => ({
      path,
      layer,
      target: relative(root, join(root, dirname(path), target)).split("/")[0],
    })),
  );
  assert.ok(imports.length > 100);
  const upward = imports.filter(({ layer, target }) => layers.indexOf(target) < layers.indexOf(layer));
  assert.deepEqual(upward, []);
  assert.deepEqual(
    imports.filter(({ layer, target }) => layer === "api" && target === "ffi"),
    [],
  );
});

test("only listening and binding differ between the runtimes", () => {
  const specific = sources.filter(({ text }) => /\b(Bun|Deno)\.[a-z]|"bun:/.test(text)).map(({ path }) => path);
  assert.deepEqual(specific.sort(), ["api/http/listen.ts", "ffi/bind.ts"]);
});

test("the symbol table lists exactly the functions that the native layer exports, with their arities", async () => {
  const { symbols } = await import("../ffi/symbols.ts");
  const native = readdirSync(join(root, "ffi/native"), { recursive: true })
    .filter((name) => /\.(cpp|h)$/.test(name))
    .map((name) => readFileSync(join(root, "ffi/native", name), "utf8"));
  const exported = [...native.join("").matchAll(/^PL_EXPORT [^(]*?(pl_\w+)\(([^)]*)\)/gm)];
  assert.deepEqual(
    Object.fromEntries(Object.entries(symbols).map(([name, { parameters }]) => [name, parameters.length])),
    Object.fromEntries(exported.map(([, name, list]) => [name, list === "" ? 0 : list.split(",").length])),
  );
});
