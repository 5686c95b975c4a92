// Runs the manifest's command line as a real server, and holds its probes, its key file and the dashboard to that.

import assert from "node:assert/strict";
import { readFileSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import { describe, test } from "node:test";
import { parseAllDocuments } from "yaml";
import { scratchFiles } from "../support/scratch.ts";
import { scriptedModel } from "../support/scripted-model.ts";
import { ONE_CPU_THREAD, SLOW, startPlumbline, suiteServer, whenServing } from "../support/server.ts";
import { CHAT, post, until, user } from "../support/wire.ts";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const [service, statefulSet] = parseAllDocuments(read("deploy/kubernetes.yaml")).map((each) => each.toJS());
const pod = statefulSet.spec.template.spec;
const [container] = pod.containers;
const flag = (name) => container.args.find((word) => word.startsWith(`--${name}=`)).split("=")[1];
const probes = [container.startupProbe, container.readinessProbe, container.livenessProbe];
const dockerfile = read("deploy/Dockerfile");

test("the manifest agrees with itself and with the image", () => {
  const pause = Number(container.lifecycle.preStop.exec.command[1]);
  assert.ok(pod.terminationGracePeriodSeconds >= pause + Number(flag("shutdown-timeout")) + 5);
  const { httpGet, timeoutSeconds } = container.readinessProbe;
  assert.ok(Number(httpGet.path.split("timeout_s=")[1]) < timeoutSeconds);
  const [{ name, containerPort }] = container.ports;
  for (const port of [service.spec.ports[0].targetPort, ...probes.map((probe) => probe.httpGet.port)]) {
    assert.equal(port, name);
  }
  const mountOf = (volume) => container.volumeMounts.find((mount) => mount.name === volume.name);
  const keys = mountOf(pod.volumes.find(({ secret }) => secret));
  assert.deepEqual([keys.mountPath, keys.subPath], [dirname(flag("api-key-file")), undefined]);
  const cache = mountOf(statefulSet.spec.volumeClaimTemplates[0].metadata).mountPath;
  for (const line of [`EXPOSE ${containerPort}`, `USER ${pod.securityContext.runAsUser}`, `VOLUME ${cache}`]) {
    assert.ok(dockerfile.split("\n").includes(line), line);
  }
});

describe("the pod's command line", () => {
  const file = scratchFiles();
  const server = suiteServer(async () => {
    const model = await scriptedModel({ greet: "Hello." });
    const entry = JSON.parse(dockerfile.match(/^ENTRYPOINT (.*)/m)[1]);
    const words = [...entry.slice(entry.indexOf("serve")), ...container.args.with(0, model.path)];
    const here = ["--host", "127.0.0.1", "--port", "0", ...ONE_CPU_THREAD, "--enable-key-metrics"];
    const started = startPlumbline([...words, ...here, "--api-key-file", file("keys", "sk-1 # alice\n")]);
    return whenServing(started).finally(model.remove);
  });
  const chat = async (key) => {
    const response = await post(server, CHAT, { messages: [user("Hi")] }, { headers: { "x-api-key": key } });
    await response.text();
    return response.status;
  };

  test("passes each probe, which has no key", SLOW, async () => {
    for (const { httpGet } of probes) assert.equal((await server.fetch(httpGet.path)).status, 200);
  });

  test("takes new keys with no restart, and logs their names", SLOW, async () => {
    assert.deepEqual([await chat("sk-1"), await chat("sk-2")], [200, 401]);
    renameSync(file("next", "sk-2 # bob\n"), file("keys"));
    await until(() => server.log().includes("Keys in it: 1"));
    assert.deepEqual([await chat("sk-1"), await chat("sk-2")], [401, 200]);
    await until(() => server.log().includes("bob"));
    const lines = server.log().trim().split("\n").map(JSON.parse);
    const requests = lines.filter(({ message }) => message === "request");
    assert.deepEqual(
      requests.map(({ key, reason }) => key ?? reason),
      ["alice", "wrong_key", "wrong_key", "bob"],
    );
    const { cached_tokens, new_tokens, prompt_tokens, queue_ms, first_token_ms, duration_ms } = requests[3];
    assert.deepEqual([cached_tokens, new_tokens], [prompt_tokens - 1, 1]);
    assert.ok(queue_ms <= first_token_ms && first_token_ms <= duration_ms);
    assert.doesNotMatch(server.log(), /sk-\d/);
  });

  test("exports each metric and label that the dashboard queries, and no metric that the docs lack", SLOW, async () => {
    for (const key of ["sk-1", "sk-2"]) await chat(key);
    const text = await (await server.fetch("/metrics")).text();
    const { panels, templating } = JSON.parse(read("deploy/grafana-dashboard.json"));
    const targets = panels.flatMap(({ targets = [] }) => targets);
    assert.ok(targets.length > 20);
    const variables = templating.list.slice(1).map(({ query }) => ({ expr: query, legendFormat: "" }));
    for (const { expr, legendFormat } of [...targets, ...variables]) {
      const names = expr.match(/\b(vllm:|plumbline:|http_)\w+/g);
      const labels = `${expr} ${legendFormat}`.match(/\w+(?==~?"|\}\})|(?<=by \((\w+, )?)\w+/g) ?? [];
      for (const name of names) assert.match(text, new RegExp(`^${name}[{ ]`, "m"), expr);
      // Prometheus adds these two.
      for (const label of labels.filter((each) => each !== "job" && each !== "instance")) {
        assert.match(text, new RegExp(`^${names[0]}\\{(.*,)?${label}="`, "m"), expr);
      }
    }
    const page = read("docs/metrics.md");
    assert.deepEqual(
      text.match(/(?<=# TYPE )\S+/g).filter((name) => !page.includes(`\`${name.replace("vllm:", "")}\``)),
      [],
    );
  });
});
