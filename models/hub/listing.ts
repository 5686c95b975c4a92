// Lists a repository's files at a revision, through the hub's API.

import { SetupError } from "../../common/setup-error.ts";
import { type JsonFields, parseJsonFields } from "../files/json-fields.ts";
import { hubEndpoint } from "./environment.ts";
import { get, HubError, textOf, withRetries } from "./request.ts";
import { isCommit, type Snapshot, snapshotAt } from "./snapshot.ts";

export interface RemoteFile {
  readonly path: string;
  readonly size: number;
  /** The SHA-256 of a large file, or Git's SHA-1 of a small one. It names the blob in the cache. */
  readonly blob: string;
}

export interface Listing extends Snapshot {
  readonly files: ReadonlyMap<string, RemoteFile>;
}

/** Asks the hub which commit a revision stands for, and which files that has. */
export async function listRepository(repository: string, revision: string): Promise<Listing> {
  const commit = await commitOf(repository, revision);
  const files = await filesAt(repository, commit).catch(async (error) => {
    // Some mirrors list a branch only by its name. That is this commit's listing unless the branch has moved.
    if (!(error instanceof HubError) || revision === commit) throw error;
    const named = await filesAt(repository, revision);
    if ((await commitOf(repository, revision)) === commit) return named;
    throw new SetupError(`${repository} changed while its files were listed. Run the command again.`);
  });
  return { ...snapshotAt(repository, commit), files };
}

function apiAddress(repository: string, route: "revision" | "tree", revision: string): string {
  return `${hubEndpoint()}/api/models/${repository}/${route}/${encodeURIComponent(revision)}`;
}

async function commitOf(repository: string, revision: string): Promise<string> {
  const info = (await getPage(apiAddress(repository, "revision", revision), repository)).page.section("body");
  const commit = info.string("sha") ?? "";
  if (!isCommit(commit)) throw info.fault("sha", "a commit");
  return commit;
}

async function filesAt(repository: string, revision: string): Promise<Map<string, RemoteFile>> {
  const files = new Map<string, RemoteFile>();
  for (let address: string | undefined = `${apiAddress(repository, "tree", revision)}?recursive=true`; address; ) {
    const { page, next } = await getPage(address, repository);
    for (const item of page.sections("body").filter((each) => each.string("type") === "file")) {
      const path = item.string("path") ?? "";
      if (path.split("/").includes("..")) throw item.fault("path", "inside the repository");
      const blob = item.section("lfs").string("oid") ?? item.string("oid") ?? "";
      files.set(path, { path, size: item.number("size") ?? 0, blob });
    }
    address = next;
  }
  return files;
}

function getPage(address: string, repository: string): Promise<{ page: JsonFields; next: string | undefined }> {
  return withRetries(async () => {
    const reply = await get(address, repository);
    const text = await textOf(reply);
    if (!/^\s*[[{]/.test(text)) throw new SetupError(`${address} did not answer with JSON. Check HF_ENDPOINT.`);
    const next = /<([^>]+)>;\s*rel="next"/.exec(reply.headers.get("link") ?? "")?.[1];
    return {
      page: parseJsonFields(`{"body": ${text}}`, `the answer from ${address}`),
      // A mirror passes on the hub's own links, whose host may be out of reach.
      next: next && new URL(new URL(next, address).search, address).href,
    };
  });
}
