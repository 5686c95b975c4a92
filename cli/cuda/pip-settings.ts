// Reads pip's settings as pip does: from its files, in its order, and then from the environment.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export interface Setting {
  readonly value: string;
  /** The variable or file that has it. */
  readonly origin: string;
}

/** A later one overrides an earlier. */
function configFiles(etc: string): string[] {
  const { PIP_CONFIG_FILE: named, XDG_CONFIG_DIRS, XDG_CONFIG_HOME, VIRTUAL_ENV, CONDA_PREFIX } = process.env;
  if (named === "/dev/null") return [];
  const system = [...(XDG_CONFIG_DIRS || join(etc, "xdg")).split(":").map((folder) => join(folder, "pip")), etc];
  const user = [join(homedir(), ".pip"), join(XDG_CONFIG_HOME || join(homedir(), ".config"), "pip")];
  const folders = [...system, ...(named && existsSync(named) ? [] : user), VIRTUAL_ENV || CONDA_PREFIX];
  return [...folders.flatMap((folder) => (folder ? join(folder, "pip.conf") : [])), ...(named ? [named] : [])];
}

/** Python's configparser, by `section.key`. A line that is indented further than its key continues the value. */
export function parseConfig(text: string): Map<string, string> {
  const values = new Map<string, string>();
  let section = "";
  let last: { key: string; indent: number } | undefined;
  for (const line of text.replace(/^\uFEFF/, "").split(/\r\n?|\n/)) {
    const [content, indent] = [line.trim(), line.search(/\S/)];
    if (content === "" || /^[#;]/.test(content)) continue;
    if (last !== undefined && indent > last.indent) {
      values.set(last.key, `${values.get(last.key)}\n${content}`.trim());
      continue;
    }
    const header = /^\[(.+)\]/.exec(content)?.[1];
    const [, name, value = ""] = (header === undefined && /^([^=:]+?)\s*[=:]\s*(.*)$/.exec(content)) || [];
    section = header ?? section;
    const key = name?.toLowerCase().replaceAll("_", "-").replace(/^--/, "");
    last = key === undefined ? undefined : { key: `${section}.${key}`, indent };
    if (last !== undefined) values.set(last.key, value);
  }
  return values;
}

/** pip passes over a file that it may not read. */
function textOf(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Such as `index-url`. The sections of `pip download` and `pip install` override `global`, in whichever file. */
export function pipSetting(name: string, etc = "/etc"): Setting | undefined {
  const variable = `PIP_${name.toUpperCase().replaceAll("-", "_")}`;
  const files = configFiles(etc).map((origin) => ({ origin, values: parseConfig(textOf(origin)) }));
  const inSections = ["download", "install", "global"].map((section) => {
    const file = files.findLast(({ values }) => values.has(`${section}.${name}`));
    return file && { value: file.values.get(`${section}.${name}`) ?? "", origin: file.origin };
  });
  return [{ value: process.env[variable]?.trim() ?? "", origin: variable }, ...inSections].find((each) => each?.value);
}

/** The index that pip's help gives as its default, if pip is installed. */
export function pipDefaultIndex(): Setting | undefined {
  // Python would take a module named pip from the working directory.
  const { stdout } = spawnSync("python3", ["-m", "pip", "download", "--help"], {
    cwd: "/",
    env: { ...process.env, COLUMNS: "1000", NO_COLOR: "1" },
    encoding: "utf8",
    timeout: 60_000,
  });
  const value = /--index-url <url>[^(]*\(default\s+(\S+)\)/.exec(stdout ?? "")?.[1];
  return value === undefined ? undefined : { value, origin: "pip's default" };
}
