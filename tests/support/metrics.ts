// Scrapes /metrics.

import assert from "node:assert/strict";

/** Reads /metrics, checking its syntax. Gives a function that sums the samples of a name whose labels hold a text. */
export async function scrape(server) {
  const response = await server.fetch("/metrics");
  assert.match(response.headers.get("content-type"), /^text\/plain; version=0\.0\.4/);
  const samples = (await response.text())
    .split("\n")
    .filter((line) => !/^(# (HELP|TYPE) |$)/.test(line))
    .map((line) => line.match(/^([\w:]+)(\{(?:\w+="(?:[^"\\]|\\[\\"n])*",?)+\})? (\d[\d.e+-]*)$/) ?? assert.fail(line));
  return (name, label = "") => {
    const found = samples.filter(([, sampled, labels = ""]) => sampled === name && labels.includes(label));
    assert.ok(found.length > 0, `no sample of ${name} ${label}`);
    return found.reduce((sum, sample) => sum + Number(sample[3]), 0);
  };
}
