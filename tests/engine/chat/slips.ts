// The slips that models make, as changes to the text of a valid turn.

import { spell, tagsIn } from "../../../engine/chat/syntax.ts";

const escaped = RegExp.escape;

/** A slip that changes one match of a pattern. `place` picks which. */
function slip(name, pattern, replacement, limits = {}) {
  function apply(text, place) {
    const count = [...text.matchAll(new RegExp(pattern, "g"))].length;
    let index = 0;
    return text.replace(new RegExp(pattern, "g"), (...found) =>
      index++ === place % count ? replacement(...found) : found[0],
    );
  }
  return { apply, ...limits, toString: () => name };
}

/** The slips that suit a family. A grammar steers the model away from some where it enforces a schema or a call. */
export function callSlipsOf({ calls, markers }) {
  const syntax = calls.arguments;
  const slips = [slip("none", "$", () => "")];
  if (calls.again) slips.push(slip("a last newline", "(?<!\\n)$", () => "\n"));
  const last = [...calls.tail, ...(calls.end ?? [])].at(-1);
  if (last?.kind === "either" && last.options.at(-1).length === 0 && spell([last])) {
    const closer = escaped(tagsIn(last.options[0]).at(-1));
    slips.push(slip("no last closer", `\\n?${closer}$`, () => ""));
  }
  if (syntax.kind === "tagged") slips.push(...taggedSlips(syntax, calls, markers !== undefined));
  if (syntax.kind === "braces") {
    slips.push(
      slip("a quoted key", "(?<=[{,])(path|body|query|limit|tags):", (_, key) => `"${key}":`),
      slip("an equals sign", '(?<=path|body|query|limit|tags|s"):', () => "="),
      slip(
        "JSON's quotes",
        `${escaped(syntax.quote)}(a\\.txt|007|it's)${escaped(syntax.quote)}`,
        (_, text) => `"${text}"`,
      ),
    );
  }
  if (syntax.kind === "python") {
    slips.push(
      slip("double quotes", "'(a\\.txt|007|a)'", (_, text) => `"${text}"`),
      slip("spaces", "(?<=path|body|query|limit|tags)=", () => " = "),
    );
  }
  return slips;
}

function taggedSlips({ valueEnd, beforeKey, afterKey, padded, afterValue, wrapper }, calls, isCompound) {
  const closer = escaped(valueEnd);
  const padding = padded ? "\\n" : "";
  const next = `(?=${escaped(beforeKey)}|${escaped(tagsIn(calls.tail)[0])})`;
  // Only a closer that no other slip has touched: two slips in one place leave the meaning open.
  const intact = `(?<!${closer}\\n?|</(?:par|arg)\\w*>\\n${wrapper ? `|${escaped(wrapper[1])}` : ""})${padding}${closer}${escaped(afterValue)}${next}`;
  const slips = [
    slip("a list in Python's quotes", '\\["a", ?"b"\\]', () => "['a', 'b']"),
    slip("no closer", intact, () => afterValue),
    slip("no break after a closer", `(?<!${closer}\\n)${closer}\\n${next}`, () => valueEnd),
  ];
  if (padded) {
    slips.push(
      slip("a closer on the value's line", intact, () => valueEnd + afterValue),
      slip("a value on the key's line", `(${escaped(beforeKey)}\\w+>)\\n`, (_, key) => key),
      slip("a doubled closer", intact, (found) => found + valueEnd + afterValue),
    );
  }
  if (!afterKey[0].startsWith('"')) {
    slips.push(slip("a quoted key", `(?<=${escaped(beforeKey)})\\w+`, (key) => `"${key}"`));
  }
  if (!isCompound) {
    const misspelt = `${padded ? "\n" : ""}${valueEnd.replace(/\w>$/, ">")}${afterValue}`;
    slips.push(slip("a misspelt closer", intact, () => misspelt, { onlyFree: true }));
  }
  return slips;
}

/** Answers that show a family's markup and make no call. */
export function quotationsOf({ calls, markers = [] }, markup, asText) {
  const fenced = [
    `Like so:\n\`\`\`\`xml\n${markup}\n\`\`\`\`\nThat is all.`,
    `Or:\n~~~\n${markup.replaceAll(/wipe|write|find/g, "other")}\n~~~\nSee?`,
    ...(markup.includes("```") ? [] : [`\`\`\`\n${markup}\n\`\`\`\nThat calls it.`]),
  ];
  const opener = calls.starts[0]?.tag;
  if (!opener) return fenced;
  const inSpan = [
    `The \`${opener}\` tag opens a call.`,
    ...(/[\n`]/.test(markup) ? [] : [`Write \`${markup}\` for that.`]),
  ];
  const inProse = [`The ${opener} tag opens a call.`, `It is ${opener}, always.`, `用${opener}标签`];
  // An opener is its own proof if it is several markers, or ordinary tokens that the name follows at once.
  const isProof = asText ? !calls.starts[0].ownLine && !calls.starts[0].rest : markers.length > 1;
  return [...fenced, ...inSpan, ...(isProof ? [] : inProse)];
}
