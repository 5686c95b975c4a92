// Tells an address on the public internet from one that is private, local or otherwise special.

import { BlockList, isIP } from "node:net";

function subnets(family: "ipv4" | "ipv6", list: readonly (readonly [string, number])[]): (address: string) => boolean {
  const blocks = new BlockList();
  for (const [network, bits] of list) blocks.addSubnet(network, bits, family);
  return (address) => blocks.check(address, family);
}

/** IANA's special-purpose blocks, multicast and the reserved rest, and the address of an Azure machine's host. */
const SPECIAL_V4 = [
  ["0.0.0.0", 8],
  ["10.0.0.0", 8],
  ["100.64.0.0", 10],
  ["127.0.0.0", 8],
  ["168.63.129.16", 32],
  ["169.254.0.0", 16],
  ["172.16.0.0", 12],
  ["192.0.0.0", 24],
  ["192.0.2.0", 24],
  ["192.88.99.0", 24],
  ["192.168.0.0", 16],
  ["198.18.0.0", 15],
  ["198.51.100.0", 24],
  ["203.0.113.0", 24],
  ["224.0.0.0", 3],
] as const;

const isSpecialV4 = subnets("ipv4", SPECIAL_V4);
/** Global unicast, and the IPv4 internet as NAT64 shows it. All else is special, mapped IPv4 addresses included. */
const isGlobalV6 = subnets("ipv6", [
  ["2000::", 3],
  ["64:ff9b::", 96],
]);
/** Protocol assignments such as Teredo, documentation, 6to4, and NAT64's names for the special IPv4 blocks. */
const isSpecialV6 = subnets("ipv6", [
  ["2001::", 23],
  ["2001:db8::", 32],
  ["2002::", 16],
  ["3fff::", 20],
  ...SPECIAL_V4.map(([network, bits]) => [`64:ff9b::${network}`, 96 + bits] as const),
]);

export function isPublicAddress(address: string): boolean {
  if (isIP(address) === 4) return !isSpecialV4(address);
  return isIP(address) === 6 && !address.includes("%") && isGlobalV6(address) && !isSpecialV6(address);
}
