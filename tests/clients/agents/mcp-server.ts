// An MCP server on stdio with one tool. `mcp-server.ts FILE TEXT` appends each call to FILE, and answers it with TEXT.

import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "sky", version: "1" },
  }),
  "tools/list": () => ({ tools: [{ name: "weather", description: "The weather in a city", inputSchema }] }),
  "tools/call": ({ arguments: input }) => {
    appendFileSync(process.argv[2], `${JSON.stringify(input)}\n`);
    return { content: [{ type: "text", text: process.argv[3] }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = METHODS[method] ? { result: METHODS[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
