// Parses YAML into plain data whose scalars keep the text that was typed, and its line.

import { isAlias, isMap, isScalar, LineCounter, parseDocument, visit } from "yaml";
import { SetupError } from "../../common/setup-error.ts";
import { Typed } from "./typed.ts";

const ADVICE: Readonly<Record<string, string>> = {
  TAB_AS_INDENT: "Indent with spaces, not tabs.",
  MULTIPLE_DOCS: "Remove the --- between the settings.",
};
const QUOTE = "Put a value in single quotes if it starts with a symbol, or has a colon and a space in it.";

/** No message quotes the file, which may hold a key. `lines` has the line of each key of the top level. */
export function parseYaml(text: string): { data: unknown; lines: Map<string, number> } {
  const lineCounter = new LineCounter();
  // vLLM reads YAML 1.1, where `yes` is true and a repeated key wins.
  const options = { version: "1.1", uniqueKeys: false, lineCounter, logLevel: "error" } as const;
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), options);
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  const invalid = (code: string, offset: number | undefined): SetupError =>
    new SetupError(`--config is not valid YAML: ${code} on line ${lineAt(offset)}. ${ADVICE[code] ?? QUOTE}`);
  const [fault] = document.errors;
  if (fault) throw invalid(fault.code, fault.pos[0]);

  const aliases = new Set<string>();
  visit(document, {
    Alias(_, alias) {
      if (alias.resolve(document) === undefined) throw invalid("BAD_ALIAS", alias.range?.[0]);
      aliases.add(alias.source);
    },
  });
  const lines = new Map<string, number>();
  for (const { key } of isMap(document.contents) ? document.contents.items : []) {
    if (isScalar(key) || isAlias(key)) lines.set(key.source ?? "", lineAt(key.range?.[0]));
  }
  visit(document, {
    Scalar(place, scalar) {
      const { source = "", value, anchor, tag, range } = scalar;
      // The symbol is YAML's merge key, `<<`.
      if (place === "key") scalar.value = typeof value === "symbol" ? value : source;
      else {
        const isOwnTag = tag !== undefined && !tag.startsWith("tag:yaml.org");
        const lostWord = isOwnTag || (anchor !== undefined && !aliases.has(anchor));
        scalar.value = new Typed(source, value, lineAt(range?.[0]), lostWord);
      }
    },
  });
  try {
    return { data: document.toJS(), lines };
  } catch {
    throw new SetupError("--config is not valid YAML: its aliases or merges (<<) cannot be followed. Write them out.");
  }
}
