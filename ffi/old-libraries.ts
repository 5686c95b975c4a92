// Removes the libraries that other builds unpacked, and the drafts that killed processes left.

import { lstatSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { isCertainlyUnused } from "./folder-users.ts";

const HOUR_MS = 3_600_000;
/** So that two builds which take turns do not unpack each time, and one that is starting has time to load its own. */
const KEPT_MS = 24 * HOUR_MS;
const BUILD = /^([0-9a-f]{12})(-[a-z]+)?$/;
const DRAFT = /^([0-9a-f]{12}(-[a-z]+)?|cuda-[\w-]+)\.\w{6}$/;

/** The cache may be read-only, or another process may be at the same work. Neither should stop a start. */
function tryTo(work: () => void): void {
  try {
    work();
  } catch {}
}

/**
 * Marks the build `digest` as in use, and removes the others that are not. A server keeps its core libraries mapped
 * even while it has no engine, so a build's back ends stay for as long as any process has one of its files.
 */
export function retireOthers(parent: string, digest: string): void {
  const others = readdirSync(parent).filter((name) => BUILD.exec(name)?.[1] !== digest);
  tryTo(() => utimesSync(join(parent, digest), new Date(), new Date()));
  const isOlder = (path: string, ms: number): boolean => Date.now() - lstatSync(path).mtimeMs > ms;
  const remove = (path: string): void => rmSync(path, { recursive: true, force: true });
  for (const draft of others.filter((name) => DRAFT.test(name)).map((name) => join(parent, name))) {
    tryTo(() => isOlder(draft, HOUR_MS) && remove(draft));
  }
  for (const [build, names] of Map.groupBy(others, (name) => BUILD.exec(name)?.[1])) {
    if (build === undefined) continue;
    const folders = names.map((name) => join(parent, name));
    tryTo(() => {
      if (folders.every((folder) => isOlder(folder, KEPT_MS)) && isCertainlyUnused(folders)) folders.forEach(remove);
    });
  }
}
