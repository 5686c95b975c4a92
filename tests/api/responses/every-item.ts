// A Responses input with an item of each type, and as few fields as each allows.

const look = { type: "function", name: "look", strict: false };

export const EVERY_ITEM = [
  {
    type: "additional_tools",
    tools: [
      { type: "tool_search", execution: "client" },
      { type: "custom", name: "patch" },
    ],
  },
  { role: "developer", content: "Be kind." },
  { role: "user", content: ["a", "b"].map((text) => ({ type: "input_text", text })) },
  { type: "reasoning", summary: [{ text: "Hm." }] },
  { role: "assistant", content: "Wait." },
  { type: "tool_search_call", arguments: { query: "look" } },
  { type: "tool_search_output", tools: [{ type: "namespace", name: "files", tools: [look] }] },
  { type: "function_call", call_id: "c1", namespace: "files", name: "look" },
  { type: "custom_tool_call", call_id: "c2", name: "patch", input: "+a" },
  { type: "function_call_output", call_id: "c1", output: [{ type: "input_image", image_url: "data:," }] },
  { type: "custom_tool_call_output", call_id: "c2" },
  { type: "agent_message", author: "a", recipient: "b", content: [{ type: "input_text", text: "Go on." }] },
];
