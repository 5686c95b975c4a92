// The files of the web page, embedded as text, and the headers that they are served with.

import attachments from "./browser/attachments.js" with { type: "text" };
import client from "./browser/client.js" with { type: "text" };
import connection from "./browser/connection.js" with { type: "text" };
import curl from "./browser/curl.js" with { type: "text" };
import dom from "./browser/dom.js" with { type: "text" };
import icon from "./browser/icon.svg" with { type: "text" };
import index from "./browser/index.html" with { type: "text" };
import inspector from "./browser/inspector.js" with { type: "text" };
import main from "./browser/main.js" with { type: "text" };
import metrics from "./browser/metrics.js" with { type: "text" };
import otherModels from "./browser/other-models.js" with { type: "text" };
import pictures from "./browser/pictures.js" with { type: "text" };
import plots from "./browser/plots.js" with { type: "text" };
import problem from "./browser/problem.js" with { type: "text" };
import reply from "./browser/reply.js" with { type: "text" };
import settings from "./browser/settings.js" with { type: "text" };
import style from "./browser/style.css" with { type: "text" };
import transcript from "./browser/transcript.js" with { type: "text" };

const SCRIPT = "text/javascript";

const FILES = new Map<string, readonly [text: string, type: string]>([
  ["attachments.js", [attachments, SCRIPT]],
  ["client.js", [client, SCRIPT]],
  ["connection.js", [connection, SCRIPT]],
  ["curl.js", [curl, SCRIPT]],
  ["dom.js", [dom, SCRIPT]],
  ["icon.svg", [icon, "image/svg+xml"]],
  ["index.html", [index, "text/html"]],
  ["inspector.js", [inspector, SCRIPT]],
  ["main.js", [main, SCRIPT]],
  ["metrics.js", [metrics, SCRIPT]],
  ["other-models.js", [otherModels, SCRIPT]],
  ["pictures.js", [pictures, SCRIPT]],
  ["plots.js", [plots, SCRIPT]],
  ["problem.js", [problem, SCRIPT]],
  ["reply.js", [reply, SCRIPT]],
  ["settings.js", [settings, SCRIPT]],
  ["style.css", [style, "text/css"]],
  ["transcript.js", [transcript, SCRIPT]],
]);

/** The page can load from and talk to this server alone, and no script of its own can turn a string into markup. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((directive) => `${directive} 'none'`),
  "require-trusted-types-for 'script'",
].join("; ");

export function fileResponse(name: string): Response | undefined {
  const [text, type] = FILES.get(name) ?? [];
  if (text === undefined) return undefined;
  return new Response(text, {
    headers: {
      "content-type": `${type}; charset=utf-8`,
      "content-security-policy": POLICY,
      "x-content-type-options": "nosniff",
      // After an upgrade, an old script must not meet a new page.
      "cache-control": "no-cache",
    },
  });
}
