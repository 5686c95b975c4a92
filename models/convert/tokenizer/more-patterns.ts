// The patterns by which DeepSeek's and Kimi's tokenizers split text, as rows for pre-tokenizers.ts.

const SPACES = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`;

/** Escaped, since an editor that normalises text would change some of them. */
const CASED_LETTERS = [
  "A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373\u0376",
  "\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f",
  "\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77",
  "\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d",
  "\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4",
  "\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139",
  "\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d",
  "\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a",
  "\uff41-\uff5a\u{10400}-\u{1044f}\u{104b0}-\u{104d3}\u{104d8}-\u{104fb}\u{10c80}-\u{10cb2}\u{10cc0}-\u{10cf2}",
  "\u{118a0}-\u{118df}\u{1e900}-\u{1e943}",
].join("");

const DEEPSEEK_V2 = [
  String.raw`[\r\n]`,
  `\\s?[${CASED_LETTERS}]+`,
  "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
  "\\s+$",
  "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+",
  String.raw`\p{N}`,
];

const ASCII_SYMBOL = "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~]";
const DEEPSEEK_V3 = [
  String.raw`\p{N}{1,3}`,
  "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
  String.raw`${ASCII_SYMBOL}[A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|${SPACES}`,
];

const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`;
const word = (letters: string): string => String.raw`[^\r\n\p{L}\p{N}]?${letters}(?i:'s|'t|'re|'ve|'m|'ll|'d)?`;

export const KIMI: string = [
  String.raw`[\p{Han}]+`,
  word(`${UPPER}*${LOWER}+`),
  word(`${UPPER}+${LOWER}*`),
  String.raw`\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`,
].join("|");

export const MORE_PRE_TOKENIZERS: readonly { name: string; patterns: readonly string[]; wholeWords: boolean }[] = [
  { name: "deepseek-llm", patterns: DEEPSEEK_V2, wholeWords: false },
  { name: "deepseek-v3", patterns: DEEPSEEK_V3, wholeWords: false },
  { name: "kimi-k2", patterns: [KIMI], wholeWords: true },
];
