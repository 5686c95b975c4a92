// HTTP requests to the hub, with timeouts, retries and errors that say what to do.

import { setTimeout as sleep } from "node:timers/promises";
import { SetupError } from "../../common/setup-error.ts";
import { hubEndpoint, hubToken, silenceLimitMs } from "./environment.ts";

/** A failure that may pass: a dropped connection, a silence, a busy server. */
export class Interruption extends SetupError {}

/** The hub's refusal, which its status and `X-Error-Code` header explain. */
export class HubError extends SetupError {}

export interface HubResponse {
  readonly status: number;
  readonly headers: Headers;
  readonly body: AsyncIterable<Uint8Array>;
}

const RETRY_DELAYS_MS = [200, 1000, 3000];
const MOST_REDIRECTS = 10;

/** Repeats an attempt that was interrupted. The count starts again whenever `advance` has grown. */
export async function withRetries<T>(attempt: () => Promise<T>, advance: () => number = () => 0): Promise<T> {
  for (let failures = 0, furthest = advance(); ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (advance() > furthest) [failures, furthest] = [0, advance()];
      if (!(error instanceof Interruption) || failures === RETRY_DELAYS_MS.length) throw error;
      await sleep(RETRY_DELAYS_MS[failures]);
    }
  }
}

/** A GET that follows redirects itself, so that the token goes to the hub's own origin and nowhere else. */
export async function get(
  address: string,
  repository: string,
  headers: Record<string, string> = {},
): Promise<HubResponse> {
  const hub = new URL(hubEndpoint()).origin;
  const token = hubToken();
  let url = new URL(address);
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const authorization = token && url.origin === hub ? { authorization: `Bearer ${token}` } : undefined;
    const connection = new Connection(url);
    const response = await connection.open({ "user-agent": "plumbline", ...headers, ...authorization });
    if (response.ok) return { status: response.status, headers: response.headers, body: connection.read(response) };
    connection.close();
    const location = response.headers.get("location");
    if (!location || response.status >= 400) throw failure(response, url, repository, token !== undefined);
    url = new URL(location, url);
  }
  throw new SetupError(`${address} redirects without end. Check HF_ENDPOINT.`);
}

export async function textOf({ body }: HubResponse): Promise<string> {
  return new TextDecoder().decode(Buffer.concat(await Array.fromAsync(body)));
}

function failure({ status, headers }: Response, url: URL, repository: string, hasToken: boolean): SetupError {
  const code = headers.get("x-error-code");
  const token = hasToken ? "check that your token is valid and may read it" : "set HF_TOKEN to your access token";
  const answer = `${url.host} answered ${status}`;
  if (status === 408 || status === 429 || status >= 500) return new Interruption(`${answer}. Try again later.`);
  if (code === "GatedRepo") {
    return new HubError(`${repository} is gated. Accept its terms at ${hubEndpoint()}/${repository}, and ${token}.`);
  }
  if (code === "RevisionNotFound") {
    return new HubError(`${repository} has no such revision. Give --revision a branch, a tag or a commit.`);
  }
  return new HubError(
    `${repository} was not found, or may not be read (${answer}). Check the name. If it is private or gated, ${token}.`,
  );
}

/** One request, given up when the other side is silent for too long. */
class Connection {
  readonly #abort = new AbortController();

  constructor(readonly url: URL) {}

  open(headers: Record<string, string>): Promise<Response> {
    return this.#patiently(fetch(this.url, { headers, redirect: "manual", signal: this.#abort.signal }));
  }

  async *read({ body }: Response): AsyncGenerator<Uint8Array> {
    const reader = body?.getReader();
    try {
      while (reader) {
        const { done, value } = await this.#patiently(reader.read());
        if (done) return;
        yield value;
      }
    } finally {
      this.close();
    }
  }

  close(): void {
    this.#abort.abort();
  }

  async #patiently<T>(step: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.close(), silenceLimitMs());
    try {
      return await step;
    } catch (error) {
      const cause = this.#abort.signal.aborted ? `silent for ${silenceLimitMs() / 1000} s` : (error as Error).message;
      throw new Interruption(
        `The connection to ${this.url.host} failed (${cause}). Check the network, HTTPS_PROXY and HF_ENDPOINT, ` +
          "then run the command again: downloads resume.",
      );
    } finally {
      clearTimeout(timer);
    }
  }
}
