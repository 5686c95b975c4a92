// The workloads that SmolLM2 is timed on, with the peer's flags and our goal for each.

import { withClients } from "../cli/load/pace.ts";
import { seededIntegers } from "../cli/load/random.ts";
import { gaps } from "../cli/load/statistics.ts";
import type { InstructionSet } from "./machine.ts";
import type { Prose } from "./prose.ts";
import type { Server } from "./server.ts";
import { completions, type Figures, generate, sampling, seconds, type Workload } from "./workload.ts";

const chat = "/v1/chat/completions";
/** What SmolLM2's template adds to a lone user message. */
const framing = 30;

const fields = {
  customer_reference_number: { type: "integer", minimum: 100, maximum: 999 },
  preferred_contact_language: { enum: ["en", "de", "fr"] },
  is_subscribed_to_newsletter: { type: "boolean" },
  number_of_previous_orders: { type: "integer", minimum: 0, maximum: 9 },
  shipping_address_country_code: { enum: ["US", "DE", "FR"] },
  requires_manual_fraud_review: { type: "boolean" },
  estimated_delivery_time_in_days: { type: "integer", minimum: 1, maximum: 9 },
  customer_satisfaction_category: { enum: ["low", "medium", "high"] },
  has_accepted_terms_and_conditions: { type: "boolean" },
  support_ticket_priority_level: { type: "integer", minimum: 1, maximum: 5 },
};
const schema = { type: "object", properties: fields, required: Object.keys(fields), additionalProperties: false };

/** The least ratio to the tuned peer. A workload that has none for the processor is only reported. */
const vnniGoals: Figures = {
  start: 1.3,
  single: 2,
  worn: 1.8,
  prompt: 4.5,
  busy: 4,
  agents: 6,
  schema: 4,
  edit: 4,
  stall: 3,
};
const avx2Goals: Figures = { single: 1.2, prompt: 1.5, busy: 2 };

export function cpuWorkloads(prose: Prose, set: InstructionSet): Workload[] {
  const asking = (start: number, length: number): object => ({
    messages: [{ role: "user", content: prose(start, length - framing) }],
    seed: start,
  });
  const inTurn = (count: number, job: (index: number) => Promise<unknown>): Promise<number> =>
    seconds(() =>
      withClients(
        1,
        Array.from({ length: count }, (_, index) => () => job(index)),
      ),
    );
  const single = (server: Server): Promise<number> =>
    inTurn(3, (n) => generate(server, chat, asking(n * 100, 100), 128));

  async function stall(server: Server): Promise<Figures> {
    const flowing = Promise.withResolvers<void>();
    let [pieces, done] = [0, false];
    const body = { ...sampling, ...asking(0, 60), max_tokens: 2000, ignore_eos: true };
    const stream = server.stream(chat, body, () => {
      if (++pieces === 16) flowing.resolve();
      return done ? "stop" : undefined;
    });
    await Promise.race([flowing.promise, stream]);
    const prompt = await seconds(() => generate(server, chat, asking(500, 2700), 1));
    done = true;
    const { arrivals } = await stream;
    const pause = Math.max(...gaps(arrivals));
    return { stall: pause / 1000, "stall: its prompt": prompt };
  }

  async function structured(server: Server, n: number): Promise<void> {
    const response_format = { type: "json_schema", json_schema: { name: "order", strict: true, schema } };
    const messages = [{ role: "user", content: `Fill in order record ${n + 1} as JSON.` }];
    const { text } = await server.stream(chat, { ...sampling, messages, response_format, seed: n, max_tokens: 400 });
    if (Object.keys(JSON.parse(text)).length !== 10) throw new Error(`Not the object that was asked for: ${text}`);
  }

  async function edit(server: Server): Promise<Figures> {
    const passage = prose(0, 260);
    const prompt = `Original:\n${passage}\n\nExact copy:\n${prose(0, 16)}`;
    let copy = "";
    const time = await seconds(async () => {
      copy = (await server.stream(completions, { prompt, temperature: 0, max_tokens: 200 })).text;
    });
    const copied = copy
      .split(". ")
      .filter((sentence) => passage.includes(sentence))
      .join(". ");
    if (copied.length < 0.85 * prose(16, 200).length) throw new Error(`The model did not copy the passage: ${copy}`);
    return { edit: time };
  }

  const oneSlot = [["-np", "1"]];
  const eightSlots = ["-np", "8", "--cache-ram", "0"];
  const workloads: Workload[] = [
    { name: "start", tunings: [], run: async (server) => ({ start: server.startSeconds }) },
    { name: "single", tunings: oneSlot, run: async (server) => ({ single: await single(server) }) },
    {
      name: "worn",
      tunings: oneSlot,
      async run(server) {
        // As many tokens as one context holds.
        const traffic = Array.from(
          { length: 16 },
          (_, n) => () => generate(server, chat, asking(400 + n * 480, 508), 4),
        );
        await withClients(4, traffic);
        return { worn: await single(server) };
      },
    },
    {
      name: "prompt",
      tunings: oneSlot,
      run: async (server) => ({ prompt: await inTurn(3, (n) => generate(server, chat, asking(n * 1000, 900), 1)) }),
    },
    {
      name: "busy",
      tunings: [eightSlots, [...eightSlots, "-kvu"]],
      async run(server) {
        const between = seededIntegers(1);
        const jobs = Array.from({ length: 24 }, (_, n) => {
          const [body, tokens] = [asking(n * 250, between(60, 250)), between(32, 160)];
          return () => generate(server, chat, body, tokens);
        });
        return { busy: await seconds(() => withClients(8, jobs)) };
      },
    },
    {
      name: "agents",
      tunings: oneSlot,
      async run(server) {
        const system = { role: "system", content: prose(0, 2000) };
        const jobs = Array.from({ length: 8 }, (_, n) => {
          const messages = [system, { role: "user", content: prose(3000 + n * 50, 16) }];
          return () => generate(server, chat, { messages, seed: n }, 32);
        });
        return { agents: await seconds(() => withClients(8, jobs)) };
      },
    },
    {
      name: "schema",
      tunings: oneSlot,
      run: async (server) => ({ schema: await inTurn(4, (n) => structured(server, n)) }),
    },
    { name: "edit", tunings: [["--spec-type", "ngram-simple"]], run: edit },
    { name: "stall", tunings: [["-b", "32", "-ub", "32"]], run: stall },
    {
      name: "stall-alone",
      tunings: [],
      run: async (server) => ({
        "stall: prompt alone": await seconds(() => generate(server, chat, asking(500, 2700), 1)),
      }),
    },
  ];
  const goals = set.name === "AVX-512 with VNNI" ? vnniGoals : avx2Goals;
  return workloads.map((workload) => ({ ...workload, goal: goals[workload.name] }));
}
