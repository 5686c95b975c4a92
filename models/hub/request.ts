// HTTP requests to the hub, with timeouts, retries and errors that say what to do.

import { setTimeout as sleep } from "node:timers/promises";
import { SetupError } from "../../common/setup-error.ts";
import { hubEndpoint, hubSettings, hubToken, sendsOnlyGivenToken, silenceLimitMs } from "./environment.ts";
import { secondsToWait } from "./rate-limit.ts";

/** A failure that may pass: a dropped connection, a silence, a busy server. */
export class Interruption extends SetupError {}

/** The hub has too many requests, or has said when to come back. */
class Busy extends Interruption {
  constructor(
    readonly answer: string,
    readonly seconds: number | undefined,
    advice: string,
  ) {
    super(`${answer}. Try again later${seconds ? `, in ${seconds} s` : ""}${advice}.`);
  }
}

/** The answer to a range that starts beyond the file's end. */
export class BadRange extends SetupError {}

/** The hub's refusal, which its status and `X-Error-Code` header explain. */
export class HubError extends SetupError {}

export interface HubResponse {
  /** After any redirects. */
  readonly url: URL;
  readonly status: number;
  readonly headers: Headers;
  readonly body: AsyncIterable<Uint8Array>;
  /** For a body that will not be read. */
  close(): void;
}

/** A server that files come from. */
export interface Site {
  readonly origin: string;
  readonly authorization?: string;
  /** What a user changes to choose another, such as HF_ENDPOINT. */
  readonly setting: string;
  failure(response: Response, url: URL): SetupError;
}

const RETRY_DELAYS_MS = [200, 1000, 3000];
const MOST_WAITS = 5;
/** The hub counts requests over five minutes. A much longer wait is left to the operator. */
const LONGEST_WAIT_SECONDS = 900;
const MOST_REDIRECTS = 10;

/** Repeats an attempt that was interrupted. The count starts again whenever `advance` has grown. */
export async function withRetries<T>(
  attempt: () => Promise<T>,
  advance: () => number = () => 0,
  signal?: AbortSignal,
): Promise<T> {
  const { triesOnce, log } = hubSettings();
  for (let failures = 0, waits = 0, furthest = advance(); ; ) {
    try {
      return await attempt();
    } catch (error) {
      if (advance() > furthest) [failures, waits, furthest] = [0, 0, advance()];
      if (!(error instanceof Interruption) || triesOnce) throw error;
      if (error instanceof Busy) {
        const seconds = error.seconds ?? 2 ** waits;
        if (++waits > MOST_WAITS || seconds > LONGEST_WAIT_SECONDS) throw error;
        log?.(`${error.answer}. Waiting ${seconds} s before trying again (${waits} of ${MOST_WAITS})`);
        // The hub rounds its time down, and replicas that were refused together should not return together.
        await sleep(1000 * (seconds + Math.min(seconds, 1 + Math.random())), undefined, { signal });
      } else if (failures < RETRY_DELAYS_MS.length) await sleep(RETRY_DELAYS_MS[failures++]);
      else throw error;
    }
  }
}

export function hubSite(repository: string): Site {
  const { origin } = new URL(hubEndpoint());
  const token = hubToken();
  return {
    origin,
    authorization: token && `Bearer ${token}`,
    setting: "HF_ENDPOINT",
    failure: (response, url) => failure(response, url, repository, token !== undefined),
  };
}

export async function get(address: string, repository: string, headers?: Record<string, string>): Promise<HubResponse> {
  return getAt(hubSite(repository), address, headers);
}

/** A GET that follows redirects itself, so that credentials go to the site's own origin and nowhere else. */
export async function getAt(site: Site, address: string, headers: Record<string, string> = {}): Promise<HubResponse> {
  let url = new URL(address);
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const authorization =
      site.authorization && url.origin === site.origin ? { authorization: site.authorization } : undefined;
    const connection = new Connection(url, site.setting);
    const response = await connection.open({ "user-agent": "plumbline", ...headers, ...authorization });
    if (response.ok) {
      const { status, headers } = response;
      return { url, status, headers, body: connection.read(response), close: () => connection.close() };
    }
    connection.close();
    const location = response.headers.get("location");
    if (!location || response.status >= 400) throw site.failure(response, url);
    url = new URL(location, url);
  }
  throw new SetupError(`${address} redirects without end. Check ${site.setting}.`);
}

export async function textOf({ body }: HubResponse): Promise<string> {
  return new TextDecoder().decode(Buffer.concat(await Array.fromAsync(body)));
}

function failure({ status, headers }: Response, url: URL, repository: string, hasToken: boolean): SetupError {
  const code = headers.get("x-error-code");
  const giveToken = sendsOnlyGivenToken()
    ? "pass --hf-token (HF_HUB_DISABLE_IMPLICIT_TOKEN holds back any other)"
    : "set HF_TOKEN to your access token";
  const token = hasToken ? "check that your token is valid and may read it" : giveToken;
  const answer = `${url.host} answered ${status}`;
  const seconds = secondsToWait(status, headers);
  if (status === 429) return new Busy(answer, seconds, hasToken ? "" : `, or ${giveToken} for a higher limit`);
  if (status === 408 || status >= 500) {
    return seconds === undefined ? new Interruption(`${answer}. Try again later.`) : new Busy(answer, seconds, "");
  }
  if (status === 416) return new BadRange(`${answer} for a file of ${repository}. Check your proxy or HF_ENDPOINT.`);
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

  constructor(
    readonly url: URL,
    readonly setting: string,
  ) {}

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
        `The connection to ${this.url.host} failed (${cause}). Check the network, HTTPS_PROXY and ${this.setting}, ` +
          "then run the command again: downloads resume.",
      );
    } finally {
      clearTimeout(timer);
    }
  }
}
