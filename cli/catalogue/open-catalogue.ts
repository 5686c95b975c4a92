// Makes a server's catalogue from its flags.

import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { adminFlags } from "../flags/admin-flags.ts";
import type { Values } from "../flags/parser.ts";
import type { serverFlags } from "../flags/server-flags.ts";
import { log } from "../log.ts";
import { warnings } from "../startup/fetch-model.ts";
import type { MemoryLedger } from "../startup/memory-ledger.ts";
import { type ModelPlan, type ModelValues, readPerModel } from "../startup/model-plan.ts";
import { openAdapters } from "../startup/open-adapters.ts";
import { openModel } from "../startup/open-model.ts";
import { fetchApart } from "./fetch-apart.ts";
import { LiveCatalogue } from "./live-catalogue.ts";
import { planOrder } from "./plan-order.ts";

export function openCatalogue(
  models: ServedModel[],
  plans: readonly ModelPlan[],
  values: ModelValues & Values<typeof adminFlags & typeof serverFlags>,
  ledger: MemoryLedger,
): LiveCatalogue {
  const rules = {
    folders: values["allowed-model-folders"] ?? [],
    owners: values["allowed-model-owners"]?.flat() ?? [],
    values,
    perModel: readPerModel(values["per-model"]),
  };
  if (rules.folders.length + rules.owners.length === 0) {
    log("Warning: an admin can remove models but add none, without --allowed-model-folders or --allowed-model-owners");
  }
  return new LiveCatalogue(models, plans, {
    plan: (order) => planOrder(order, rules),
    async open(plan, running) {
      for (const warning of warnings(plan.values)) log(`Warning: ${warning}`);
      const own = { plan, file: await fetchApart(plan, running) };
      const adapters = await openAdapters(own, [own]);
      running.throwIfAborted();
      const allowance = { adapterBytes: adapters?.roomBytes, hostMemoryBytes: ledger.left };
      return openModel({ ...own, adapters, allowance, ledger, running });
    },
  });
}
