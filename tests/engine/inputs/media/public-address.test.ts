// Which addresses are public. Nothing here opens a connection.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { isPublicAddress } from "../../../../engine/inputs/media/public-address.ts";
import { SEED } from "../../../support/fuzz.ts";

const words = (text) => text.trim().split(/\s+/);

/** The ends of each special block, and their public neighbours. */
const SPECIAL_V4 = words(`0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1
  127.255.255.255 168.63.129.16 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.0 192.0.0.255 192.0.2.1
  192.88.99.1 192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.0 240.0.0.1
  255.255.255.255`);
const PUBLIC_V4 = words(`1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0
  169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0
  223.255.255.255`);

test("special addresses are not public, and their neighbours are", () => {
  const special =
    words(`:: ::1 0:0:0:0:0:0:0:1 ::7f00:1 ::ffff:7f00:1 ::ffff:0:7f00:1 64:ff9b:1::1 64:ff9b::a00:1 100::1
    2001::1 2001:1ff::1 2001:db8::1 2002:7f00:1:: 3fff::1 5f00::1 fc00::1 FD00:EC2::254 fe80::1 fe80::1%eth0 2606::1%1
    fec0::1 ff02::1 0x7f.1 2130706433 010.0.0.1 localhost`);
  assert.deepEqual([...SPECIAL_V4, ...special, ""].filter(isPublicAddress), []);
  const open = [...PUBLIC_V4, "2001:200::1", "2003::1", "2606:4700::1", "2A00:1450::1"];
  assert.deepEqual(open.filter(isPublicAddress), open);
});

test("NAT64's name for an address is as public as the address, and a mapped one never is", () => {
  const property = fc.property(fc.oneof(fc.ipV4(), fc.constantFrom(...SPECIAL_V4, ...PUBLIC_V4)), (address) => {
    const inHex = (prefix) => new URL(`http://[${prefix}${address}]`).hostname.slice(1, -1);
    for (const name of [`64:ff9b::${address}`, inHex("64:ff9b::")])
      assert.equal(isPublicAddress(name), isPublicAddress(address));
    for (const name of [`::ffff:${address}`, inHex("::ffff:"), `::${address}`]) assert.ok(!isPublicAddress(name));
  });
  fc.assert(property, { seed: SEED, numRuns: 500 });
});
