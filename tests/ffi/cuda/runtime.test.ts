// Where CUDA's libraries are looked for, and which copies are passed over.

import assert from "node:assert/strict";
import { chmodSync, chownSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fetchedRuntime, loadRuntime } from "../../../ffi/cuda/runtime.ts";
import { isPersonalGroup } from "../../../ffi/cuda/trust.ts";
import { sandboxTest } from "../../support/sandbox.ts";

const NAMES = ["libcudart.so.13", "libcublasLt.so.13", "libcublas.so.13"];
const WHEELS = "lib/python3.12/site-packages/nvidia/cu13/lib";
const asRoot = { skip: process.getuid() !== 0 && "only root can give a folder away" };

function put(folder, names = NAMES) {
  mkdirSync(folder, { recursive: true, mode: 0o755 });
  for (const name of names) writeFileSync(join(folder, name), "", { mode: 0o644 });
  return names.map((name) => join(folder, name));
}

/** What is opened under `root`, which is also the working directory, and what is said. */
function search(root, variables = {}, loads = () => true) {
  const unset =
    "CUDA_HOME CUDA_PATH VIRTUAL_ENV CONDA_PREFIX MAMBA_ROOT_PREFIX UV_CACHE_DIR XDG_CACHE_HOME XDG_DATA_HOME PATH";
  const wanted = {
    ...Object.fromEntries(unset.split(" ").map((name) => [name, ""])),
    ...variables,
  };
  const [saved, cwd, opened] = [{ ...process.env }, process.cwd(), []];
  Object.assign(process.env, wanted);
  process.chdir(root);
  try {
    const said = loadRuntime(
      (path) => path.startsWith(root) && loads(path) && opened.push(path) > 0,
      join(root, "home"),
    );
    return { opened, said };
  } finally {
    process.chdir(cwd);
    for (const name of Object.keys(wanted)) delete process.env[name];
    Object.assign(process.env, saved);
  }
}

sandboxTest("each place is found, and a better one is preferred", async ({ root }) => {
  const at = (path) => join(root, path);
  const variables = {
    CUDA_HOME: at("toolkit"),
    VIRTUAL_ENV: at("active"),
    CONDA_PREFIX: at("conda"),
    PATH: at("tool/bin"),
  };
  const worstFirst = [
    at("home/.cache/uv/archive-v0/Xy/nvidia/cu13/lib"),
    at(`home/.local/share/uv/tools/vllm/${WHEELS}`),
    at(`home/.pyenv/versions/3.12.1/${WHEELS}`),
    at(`home/miniconda3/envs/vllm/${WHEELS}`),
    at(`home/.local/${WHEELS}`),
    at(`tool/${WHEELS.replace("site", "dist")}`),
    at("conda/lib"),
    at(`active/${WHEELS}`),
    fetchedRuntime().path,
    at("toolkit/lib64"),
  ];
  assert.match(
    search(root, variables).said,
    /^libcudart.so.13 and libcublas.so.13 not found; run `plumbline fetch-cuda`/,
  );
  for (const folder of worstFirst) {
    const opened = put(folder);
    assert.deepEqual(search(root, variables), { opened, said: undefined });
  }
});

sandboxTest("a copy that is partial or does not load gives way to the next", async ({ root }) => {
  const [runtime] = put(join(root, "active", WHEELS), ["libcudart.so.13", "libcublas.so.13"]);
  put(join(root, "arm", WHEELS));
  const [, ...cublas] = put(join(root, "home/venv", WHEELS));
  const variables = { VIRTUAL_ENV: join(root, "active"), CONDA_PREFIX: join(root, "arm") };
  assert.deepEqual(search(root, variables, (path) => !path.includes("/arm/")).opened, [runtime, ...cublas]);
});

sandboxTest("nothing comes from the working directory", async ({ root }) => {
  for (const folder of [
    "",
    "lib64",
    "lib",
    WHEELS,
    `.venv/${WHEELS}`,
    `uv/tools/x/${WHEELS}`,
    `.virtualenvs/x/${WHEELS}`,
  ])
    put(join(root, folder));
  for (const here of ["", ".", ".venv"]) {
    const names = ["CUDA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "XDG_DATA_HOME", "UV_CACHE_DIR"];
    const variables = { ...Object.fromEntries(names.map((name) => [name, here])), PATH: `:bin:${here}/bin` };
    assert.deepEqual(search(root, variables).opened, []);
  }
});

sandboxTest("a copy that anybody could replace is passed over, and named", async ({ root }) => {
  const active = join(root, "active");
  const files = put(join(active, WHEELS));
  for (const path of [files[1], join(active, WHEELS), active]) {
    chmodSync(path, 0o757);
    const { opened, said } = search(root, { VIRTUAL_ENV: active });
    assert.ok(!opened.includes(files[1]) && !opened.includes(files[2]));
    assert.ok(said.includes(`another user can write to ${path})`), said);
    chmodSync(path, 0o755);
  }
  mkdirSync(join(root, "conda/lib"), { recursive: true, mode: 0o755 });
  for (const [index, file] of files.entries()) symlinkSync(file, join(root, "conda/lib", NAMES[index]));
  assert.deepEqual(search(root, { CONDA_PREFIX: join(root, "conda") }).opened, files);
  chmodSync(active, 0o777);
  assert.deepEqual(search(root, { CONDA_PREFIX: join(root, "conda") }).opened, []);
});

sandboxTest(
  "another's environment is passed over, but a toolkit may be an administrator's",
  async ({ root }) => {
    const [folder, toolkit] = [join(root, "active"), put(join(root, "active/lib64"))];
    put(join(folder, WHEELS));
    chmodSync(folder, 0o775);
    for (const owner of [10_001, 0]) {
      chownSync(folder, owner, 10_001);
      assert.deepEqual(search(root, { VIRTUAL_ENV: folder }).opened, []);
      assert.deepEqual(search(root, { CUDA_HOME: folder }).opened, toolkit);
    }
  },
  asRoot,
);

sandboxTest("a group is personal only if its one member is the owner", async ({ root }) => {
  writeFileSync(join(root, "passwd"), "ann:x:1:1::/:\nbob:x:2:2::/:\ncy:x:3:3::/:\ndee:x:4:3::/:\n");
  writeFileSync(join(root, "group"), "ann:x:1:\nbob:x:2:bob,ann\ncy:x:3:\nusers:x:100:\n");
  const isPersonal = ([uid, gid]) => isPersonalGroup({ uid, gid }, root);
  assert.deepEqual(
    [
      [1, 1],
      [2, 2],
      [3, 3],
      [1, 100],
      [1, 7],
      [9, 9],
    ].filter(isPersonal),
    [[1, 1]],
  );
});
