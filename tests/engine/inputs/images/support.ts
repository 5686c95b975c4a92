// Makes PNG files, chats that hold them, and the input tasks of a model that reads them.

import { crc32, deflateSync } from "node:zlib";
import { createChatFormat } from "../../../../engine/chat/chat-format.ts";
import { contentOf } from "../../../../engine/inputs/media/content.ts";
import { createInputTasks } from "../../../../engine/inputs/tasks.ts";

export function chunk(name, data) {
  const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(name), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(data.length);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** By default, black at one bit a pixel, which is quick to make at any size. `rows` each start with their filter. */
export function png(width, height, { depth = 1, color = 0, rows, extra = [] } = {}) {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, depth, color, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  const data = deflateSync(rows ?? Buffer.alloc((1 + Math.ceil(width / 8)) * height), { level: 1 });
  const chunks = [chunk("IHDR", header), ...extra, chunk("IDAT", data), chunk("IEND", Buffer.alloc(0))];
  return new Uint8Array(Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), ...chunks]));
}

/** A header that claims a size, with no pixels behind it. */
export const hollowPng = (width, height, options) => png(width, height, { ...options, rows: Buffer.alloc(1) });

/** A message of texts and files. */
export function message(role, pieces, fields = {}) {
  const parts = pieces.map((piece, at) => (typeof piece === "string" ? piece : { source: piece, path: [role, at] }));
  return { role, ...contentOf(parts), ...fields };
}

export function chat(messages, fields = {}) {
  const toolChoice = { mode: "auto", parallel: true };
  return { messages, tools: [], toolChoice, templateArguments: {}, ending: "open", ...fields };
}

/** A template that takes only lists of parts, as SmolVLM's first one did. */
export const listsOnly = (placeholder) =>
  "{% for m in messages %}{{ m.role }}:\n{% for part in m.content %}" +
  `{% if part.type == 'image' %}${placeholder}{% elif part.type == 'text' %}{{ part.text }}{% endif %}` +
  "{% endfor %}|\n{% endfor %}{% if add_generation_prompt %}assistant:\n{% endif %}";

export function seeingTasks(vocabulary, template, vision, options = {}) {
  const settings = { template, vocabulary, defaultTemplateArguments: {}, toolStrictLevel: "auto" };
  const format = createChatFormat({ ...settings, checkGrammar: () => undefined });
  return createInputTasks(vocabulary, format, { vision, ...options });
}
