// Fetches an image for a client, connecting only to addresses that have been checked.

import { Buffer } from "node:buffer";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { joinBytes } from "./join-bytes.ts";
import type { Network } from "./network.ts";
import { checkFileSize, type MediaRules, Unavailable } from "./rules.ts";

export interface Fetching {
  readonly rules: Pick<MediaRules, "domains" | "followsRedirects">;
  readonly network: Network;
  /** Its reason is what the fetch then throws. */
  readonly signal: AbortSignal;
  /** Called for the bytes as they come. */
  hold(bytes: number): void;
}

const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Some hosts refuse a request with no user agent, and some send AVIF to one that takes any type. */
const HEADERS = {
  "user-agent": "Plumbline",
  accept: "image/png,image/jpeg,image/webp,image/gif,*/*;q=0.1",
  "accept-encoding": "identity",
};

const failed = (cause: string): Unavailable => new Unavailable(`The image could not be fetched: ${cause}.`);
const portOf = (url: URL): number => Number(url.port) || (url.protocol === "https:" ? 443 : 80);
/** The URL parser has already turned every other spelling of an address, such as `0x7f.1`, into the usual one. */
const nameOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "");

function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const { promise, reject } = Promise.withResolvers<never>();
  const abort = (): void => reject(signal.reason);
  signal.addEventListener("abort", abort);
  return Promise.race([work, promise]).finally(() => signal.removeEventListener("abort", abort));
}

/** `subject` names the host in errors. They are the same for a private name as for one that does not exist. */
async function checkedAddresses(url: URL, subject: string, { rules, network, signal }: Fetching): Promise<string[]> {
  if (url.username || url.password) throw failed("a URL may not hold a name or password. Send a data: URL");
  const host = url.hostname.replace(/\.$/, "");
  const isListed = rules.domains.includes(host) || rules.domains.includes(`${host}:${portOf(url)}`);
  if (!isListed && rules.domains.length > 0) {
    throw failed(`${subject} is not among the server's --allowed-media-domains. Send a data: URL`);
  }
  const name = nameOf(url);
  const found = isIP(name)
    ? [name]
    : await untilAborted(
        network.resolve(name).catch(() => []),
        signal,
      );
  if (found.length > 0 && (isListed || found.every(network.isPublic)))
    return found.toSorted((a, b) => isIP(a) - isIP(b));
  if (isListed) throw failed(`${subject} was not found`);
  throw failed(`${subject} has no public address. Send a data: URL, or list the host in --allowed-media-domains`);
}

function get(url: URL, address: string, signal: AbortSignal): Promise<IncomingMessage> {
  const client = url.protocol === "https:" ? https : http;
  const name = nameOf(url).replace(/\.$/, "");
  const options = {
    // With no name to connect to, there is no second lookup. The certificate is still checked against the name.
    host: address,
    servername: isIP(name) ? undefined : name,
    port: portOf(url),
    path: url.pathname + url.search,
    headers: { host: url.host, ...HEADERS },
    // Deno's default agent would go through HTTP_PROXY, and so reach whatever the proxy can.
    agent: new client.Agent({ proxyEnv: {} }),
    rejectUnauthorized: true,
    signal,
  };
  return new Promise((resolve, reject) => client.get(options, resolve).on("error", reject));
}

/** The first answer from any of the host's addresses, which are tried in turn. */
async function answerTo(url: URL, subject: string, fetching: Fetching): Promise<IncomingMessage> {
  let code: string | undefined;
  for (const address of await checkedAddresses(url, subject, fetching)) {
    fetching.signal.throwIfAborted();
    try {
      return await get(url, address, fetching.signal);
    } catch (error) {
      // Its message may hold an address, or the names in a certificate.
      code ??= (error as NodeJS.ErrnoException).code;
    }
  }
  throw failed(`the connection to ${subject} failed${code ? ` (${code})` : ""}`);
}

async function bodyOf(answer: IncomingMessage, subject: string, { hold }: Fetching): Promise<Uint8Array> {
  if (answer.statusCode !== 200) throw failed(`${subject} answered with status ${answer.statusCode}`);
  if (/gzip|deflate|br|zstd/i.test(answer.headers["content-encoding"] ?? "")) {
    throw failed(`${subject} sent it compressed, though asked not to. Send a data: URL`);
  }
  checkFileSize(Number(answer.headers["content-length"] ?? 0));
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of answer as AsyncIterable<Uint8Array>) {
      size += chunk.length;
      checkFileSize(size);
      hold(chunk.length);
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof Unavailable ? error : failed(`${subject} broke off after ${size} bytes`);
  }
  return joinBytes(chunks);
}

async function follow(url: URL, redirects: number, fetching: Fetching): Promise<Uint8Array> {
  fetching.signal.throwIfAborted();
  const subject = redirects === 0 ? JSON.stringify(url.host.slice(0, 100)) : "the host that it redirects to";
  const answer = await answerTo(url, subject, fetching);
  try {
    if (!REDIRECTS.includes(answer.statusCode ?? 0)) return await bodyOf(answer, subject, fetching);
  } finally {
    answer.destroy();
  }
  if (!fetching.rules.followsRedirects) throw failed("it redirects, and VLLM_MEDIA_URL_ALLOW_REDIRECTS is 0");
  if (redirects === MOST_REDIRECTS) throw failed(`it redirects more than ${MOST_REDIRECTS} times`);
  // A header is read as Latin-1, and hosts write UTF-8 in this one.
  const location = Buffer.from(answer.headers.location ?? "", "latin1").toString();
  const next = location ? URL.parse(location, url.href) : null;
  if (!next || !isWebUrl(next)) throw failed("it redirects to what is not an http or https URL");
  return follow(next, redirects + 1, fetching);
}

export const isWebUrl = ({ protocol }: URL): boolean => protocol === "http:" || protocol === "https:";

export async function fetchImage(url: URL, fetching: Fetching): Promise<Uint8Array> {
  try {
    return await follow(url, 0, fetching);
  } finally {
    // An abort shows as a broken connection, or as the end of a body that has no length.
    fetching.signal.throwIfAborted();
  }
}
