// What fetching asks of the machine: a name's addresses, and whether a client may send the server to one.

import { lookup } from "node:dns/promises";
import { networkInterfaces } from "node:os";
import { isPublicAddress } from "./public-address.ts";

export interface Network {
  resolve(name: string): Promise<readonly string[]>;
  isPublic(address: string): boolean;
}

/** A connection to the machine's own public address comes from inside its firewall. */
const isOwn = (address: string): boolean =>
  Object.values(networkInterfaces()).some((own) => own?.some((each) => each.address === address));

export const systemNetwork: Network = {
  resolve: async (name) => (await lookup(name, { all: true })).map(({ address }) => address),
  isPublic: (address) => isPublicAddress(address) && !isOwn(address),
};
