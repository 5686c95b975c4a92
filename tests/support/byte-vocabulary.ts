/** The test models' tokens: the 256 bytes, then Qwen3's markers. Every text has exactly one tokenisation. */
export const CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];
export const MARKERS = [
  ...CONTROLS,
  "<think>",
  "</think>",
  "<tool_call>",
  "</tool_call>",
  "<tool_response>",
  "</tool_response>",
];

export const markerId = (spelling) => 256 + MARKERS.indexOf(spelling);
export const END = markerId("<|im_end|>");

const utf8 = new TextEncoder();

/** Gives a function from a text to its tokens, in a vocabulary of the 256 bytes and then `markers`. */
export function tokenizerWith(markers) {
  const atMarkers = new RegExp(`(${markers.map((marker) => RegExp.escape(marker)).join("|")})`);
  return (text) =>
    text.split(atMarkers).flatMap((part, index) => (index % 2 ? 256 + markers.indexOf(part) : [...utf8.encode(part)]));
}

/** Markers in the text become their tokens. */
export const tokensOf = tokenizerWith(MARKERS);

/** The same vocabulary with no native library behind it. `words` adds tokens that only output can hold. */
export function byteVocabulary(words = []) {
  const spellings = [...MARKERS, ...words].map((word) => (typeof word === "string" ? utf8.encode(word) : word));
  return {
    size: 256 + spellings.length,
    bos: undefined,
    eos: END,
    addsBos: false,
    addsSpace: false,
    ends: [END],
    bytes: (token) => (token < 256 ? Uint8Array.of(token) : spellings[token - 256]),
    marker: (spelling) => (MARKERS.includes(spelling) ? markerId(spelling) : undefined),
    isMarker: (token) => token >= 256 && token < 256 + MARKERS.length,
    isControl: (token) => token >= 256 && token < 256 + CONTROLS.length,
    encode: (spans) => spans.flatMap(({ text, trusted }) => (trusted ? tokensOf(text) : [...utf8.encode(text)])),
    checkGrammar: () => undefined,
  };
}
