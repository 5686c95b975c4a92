// Holds the layout that docs/architecture.md draws. Imports of types count too.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
/** Each imports only from those after it. */
const TOP = ["cli", "api", "engine", "models", "ffi", "common"];
const ENGINE = "frontend outputs inputs client core chat grammar metrics tokenizer protocol".split(" ");

const sources = TOP.flatMap((top) =>
  readdirSync(join(root, top), { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => ({ path: join(top, name), text: readFileSync(join(root, top, name), "utf8") })),
);
const imports = sources.flatMap(({ path, text }) =>
  [...text.matchAll(/(?:from |import\(|^import )"(\.[^"]+\.ts)"/gm)].map(([, to]) => [path, join(dirname(path), to)]),
);
const importsOf = Map.groupBy(imports, ([from]) => from);

/** An import as an arrow between two siblings: the children of the deepest folder that holds both files. */
function betweenSiblings([from, to]) {
  const [fromSteps, toSteps] = [from.split("/"), to.split("/")];
  const depth = fromSteps.findIndex((step, at) => step !== toSteps[at]);
  return [fromSteps, toSteps].map((steps) => steps.slice(0, depth + 1).join("/"));
}

function reachable(arrows, starts) {
  const found = new Set(starts);
  for (const node of found) for (const [, to] of arrows.get(node) ?? []) found.add(to);
  return [...found];
}

/** The arrows that lie on a circle. */
function circles(fileImports) {
  const arrows = fileImports.map(betweenSiblings);
  const bySource = Map.groupBy(arrows, ([from]) => from);
  return fileImports.filter((_, at) => reachable(bySource, [arrows[at][1]]).includes(arrows[at][0]));
}

function againstOrder(folders) {
  return imports.filter((pair) => {
    const [from, to] = betweenSiblings(pair).map((sibling) => folders.indexOf(sibling));
    return to >= 0 && to < from;
  });
}

test("no sibling folders or files import each other in a circle, at any level", () => {
  assert.ok(imports.length > 1000);
  assert.deepEqual(circles(imports), []);
});

test("a circle is found though no single file is on one", () => {
  const circle = [
    ["a/x/1.ts", "a/y/deep/1.ts"],
    ["a/y/2.ts", "a/z.ts"],
    ["a/z.ts", "a/x/2.ts"],
  ];
  assert.deepEqual(circles([...circle, ["a/x/1.ts", "b/1.ts"]]), circle);
});

test("the top folders, and those of engine/, import only downwards", () => {
  const folders = readdirSync(join(root, "engine")).filter((name) => !name.endsWith(".ts"));
  assert.deepEqual(folders.sort(), ENGINE.toSorted());
  assert.deepEqual([...againstOrder(TOP), ...againstOrder(ENGINE.map((name) => `engine/${name}`))], []);
  assert.deepEqual(
    imports.filter(([from, to]) => from.startsWith("api/") && to.startsWith("ffi/")),
    [],
  );
});

test("the server process loads nothing of the engine's core", () => {
  const loaded = reachable(importsOf, ["cli/main.ts", "engine/inputs/worker.ts"]);
  assert.ok(loaded.includes("engine/client/supervisor.ts"));
  assert.deepEqual(
    loaded.filter((path) => path.startsWith("engine/core/")),
    [],
  );
  // The entry of both processes must choose a half before it loads one.
  const entry = readFileSync(join(root, "server.ts"), "utf8");
  assert.deepEqual(entry.match(/(?<=from ").*(?=")/g), [
    "./cli/catalogue/fetch-command.ts",
    "./engine/protocol/estimate.ts",
    "./engine/protocol/inspection.ts",
    "./engine/protocol/messages.ts",
  ]);
});

test("the engine process knows only tokens: of engine/, it loads its core and the protocol", () => {
  const loaded = reachable(importsOf, ["engine/core/main.ts"]);
  assert.ok(loaded.includes("engine/core/scheduler/scheduler.ts"));
  assert.deepEqual(
    loaded.filter((path) => /^(cli|api|engine\/(?!core|protocol)[^/]+)\//.test(path)),
    [],
  );
});

test("each source file opens with a line that says what it is for", () => {
  const bare = sources.filter(({ text }) => !/^\/\/ \S/.test(text));
  assert.deepEqual(
    bare.map(({ path }) => path),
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
