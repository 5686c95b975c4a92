// Writes a request as a curl command.

/** Linux lets a program have no argument of over 128 KiB, and a character can take three bytes. */
const LONGEST_ARGUMENT = 40_000;

/** @param {string} word */
const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/**
 * A terminal might obey these when they are pasted, or hide them. Inside a JSON string an escape means the same.
 * @param {string} json
 */
function visible(json) {
  return json.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

/**
 * A command for a POSIX shell. It names a variable in place of the key, so that it is safe to share.
 * @param {string} url
 * @param {object} body
 * @param {boolean} needsKey
 * @returns {string}
 */
export function curlCommand(url, body, needsKey) {
  const json = visible(JSON.stringify(body));
  return [
    `curl --no-buffer --globoff ${quoted(url)}`,
    "-H 'Content-Type: application/json'",
    ...(needsKey ? ['-H "Authorization: Bearer $VLLM_API_KEY"'] : []),
    json.length > LONGEST_ARGUMENT ? `--data-binary @- <<'JSON'\n${json}\nJSON\n` : `--data-binary ${quoted(json)}`,
  ].join(" \\\n  ");
}
