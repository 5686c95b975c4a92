// `plumbline serve`: opens the models, listens, and drains requests on a signal.

import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../../api/http/listen.ts";
import { Traffic } from "../../api/http/traffic.ts";
import { adminFlags } from "../flags/admin-flags.ts";
import { parseConfig } from "../flags/config-file.ts";
import { modelFlags } from "../flags/model-flags.ts";
import { parseFlags, type Values } from "../flags/parser.ts";
import { replyFlags } from "../flags/reply-flags.ts";
import { accessFlags, serverFlags } from "../flags/server-flags.ts";
import { log, logAsJson, logRequest } from "../log.ts";
import { stopRequests } from "../signals.ts";
import { accessOf } from "../startup/access.ts";
import { KeySource } from "../startup/key-source.ts";
import { MemoryLedger } from "../startup/memory-ledger.ts";
import { planModels } from "../startup/model-plan.ts";
import { appOf } from "../startup/open-app.ts";
import { openModels } from "../startup/open-models.ts";
import { requireKey } from "../startup/require-key.ts";
import { notifyReady } from "../startup/systemd.ts";
import type { Command } from "./command.ts";

export const serveFlags = {
  ...serverFlags,
  ...accessFlags,
  ...adminFlags,
  ...replyFlags,
  ...modelFlags,
  help: { kind: "switch", short: "h", help: "" },
} as const;
type ServeValues = Values<typeof serveFlags>;

const MOST_REQUESTS = 4096;
/** Within the 30 seconds that Kubernetes waits before it kills. */
const DRAIN_SECONDS = 25;

interface Settings {
  readonly values: ServeValues;
  readonly operands: string[];
  /** Where the config file names a flag and gives it no value. */
  readonly blanks: ReadonlyMap<string, string>;
}

/** The command line, over the config file that it names. */
export async function readSettings(words: readonly string[]): Promise<Settings> {
  const { values, operands } = parseFlags(serveFlags, words);
  if (values.config === undefined) return { values, operands, blanks: new Map() };
  const { values: saved, models, blanks } = await parseConfig(serveFlags, values.config);
  if (saved.config !== undefined) log("Warning: --config has no effect inside a config file");
  const namesModel = operands.length > 0 || values.model !== undefined;
  return { values: { ...saved, ...values }, operands: namesModel ? operands : models, blanks };
}

async function serve({ operands, values, blanks }: Settings): Promise<void> {
  if (values["log-format"] === "json") logAsJson();
  // A log reader that goes away must not take the server with it.
  process.stderr.on("error", () => {});
  const adminKeys = new KeySource(values["admin-key"], values["admin-key-file"]);
  const hasAdmin = !adminKeys.isOpen;
  const plans = planModels(operands, values, values["per-model"], hasAdmin);
  for (const flag of hasAdmin ? [] : ["allowed-model-folders", "allowed-model-owners"]) {
    if (flag in values) log(`Warning: --${flag} has no effect without --admin-key`);
  }
  const { address, keys, browsers, exposed } = accessOf(values, process.env);
  requireKey(keys, blanks, process.env);
  // A busy port should be found before a long download, not after it.
  await (await listen(async () => new Response(null, { status: 503 }), address)).close();
  if (exposed) log("Warning: anyone who can reach this machine can use the server. --api-key keeps them out");

  const ledger = new MemoryLedger();
  const models = await openModels(plans, ledger);
  const catalogue = hasAdmin
    ? (await import("../catalogue/open-catalogue.ts")).openCatalogue(models, plans, values, ledger)
    : undefined;
  const traffic = new Traffic(values["max-num-queued-reqs"] ?? MOST_REQUESTS);
  const request = values["disable-uvicorn-access-log"] ? () => {} : logRequest;
  const app = await appOf(models, values, {
    keys,
    adminKeys,
    catalogue,
    browsers,
    traffic,
    log: { request, fault: log },
  });
  const listener = await listen(app, address);
  const [stop, stopNow] = stopRequests();
  const served = models.map(({ names, family }) => `${names.join(", ")} (family: ${family})`);
  const status = `Serving ${served.join(" and ") || "no model yet"} at ${listener.url}`;
  log(status);
  notifyReady(status);

  const signal = await stop;
  catalogue?.stopLoading();
  const seconds = values["shutdown-timeout"] ?? DRAIN_SECONDS;
  if (traffic.inFlight > 0) {
    log(`Stopping within ${seconds} s. Requests under way: ${traffic.inFlight}. A second signal ends them now.`);
  } else log(`Stopping on ${signal}`);
  await traffic.drain(Promise.race([sleep(seconds * 1000), stopNow]));
  // This fails what is still running, so that each client hears why before its connection closes.
  await (catalogue?.close() ?? Promise.all(models.map((model) => model.close())));
  await listener.close();
}

export const command: Command = {
  async run(words) {
    const settings = await readSettings(words);
    if (settings.values.help) console.log((await import("./serve-help.ts")).help);
    else await serve(settings);
  },
};
