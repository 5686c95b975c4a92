// Lists the folders in which people already have CUDA's libraries: toolkits, and Python environments.

import { readdirSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";

/** A relative path would be read from the working directory. */
function absolute(paths: readonly (string | undefined)[]): string[] {
  return [...new Set(paths)].filter((path): path is string => path !== undefined && isAbsolute(path));
}

/** The paths in a folder whose names start so. */
function inside(folder: string, start = ""): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => name.startsWith(start))
      .sort()
      .map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** The toolkit's own installer does not add its folder to the loader's path. */
export function toolkitFolders(): string[] {
  const { CUDA_HOME, CUDA_PATH } = process.env;
  const homes = [CUDA_HOME, CUDA_PATH, "/usr/local/cuda", ...inside("/usr/local", "cuda-13").reverse(), "/opt/cuda"];
  return absolute(homes).map((home) => join(home, "lib64"));
}

/** Where NVIDIA's wheels, which PyTorch depends on, put them. */
export const WHEEL_FOLDER = "nvidia/cu13/lib";

function* prefixes(home: string): Generator<string | undefined> {
  const { VIRTUAL_ENV, CONDA_PREFIX, MAMBA_ROOT_PREFIX, PATH = "", XDG_DATA_HOME } = process.env;
  const atHome = (...names: string[]): string[] => names.map((name) => join(home, name));
  yield* [VIRTUAL_ENV, CONDA_PREFIX, ...PATH.split(":").map((folder) => dirname(folder))];
  yield* [...atHome(".local", ".venv", "venv"), "/usr/local", "/usr", "/opt/venv"];
  const condas = atHome("miniforge3", "miniconda3", "anaconda3", "mambaforge", "micromamba", ".conda");
  for (const conda of absolute([MAMBA_ROOT_PREFIX, ...condas, "/opt/conda"]))
    yield* [conda, ...inside(join(conda, "envs"))];
  const data = XDG_DATA_HOME || join(home, ".local/share");
  const managed = ["uv/tools", "pipx/venvs", "virtualenvs"].map((name) => join(data, name));
  for (const folder of [...atHome(".virtualenvs", ".pyenv/versions"), ...managed]) yield* inside(folder);
}

/** The active environment's come first. */
export function* environmentFolders(home: string): Generator<string> {
  for (const prefix of absolute([...prefixes(home)])) {
    for (const python of inside(join(prefix, "lib"), "python3")) {
      yield* ["site-packages", "dist-packages"].map((packages) => join(python, packages, WHEEL_FOLDER));
    }
    // conda's own packages.
    yield join(prefix, "lib");
  }
  // A uv project's environment may be anywhere, but its packages are in uv's cache too.
  const { UV_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  for (const cache of absolute([UV_CACHE_DIR || join(XDG_CACHE_HOME || join(home, ".cache"), "uv")])) {
    yield* inside(join(cache, "archive-v0")).map((archive) => join(archive, WHEEL_FOLDER));
  }
}
