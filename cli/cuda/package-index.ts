// Chooses the Python package indexes to ask, and finds a file in one through its simple API (PEP 503).

import { unescape as percentDecoded } from "node:querystring";
import { SetupError } from "../../common/setup-error.ts";
import { BadRange, getAt, Interruption, type Site, textOf, withRetries } from "../../models/hub/request.ts";
import { pipDefaultIndex, pipSetting, type Setting } from "./pip-settings.ts";

export interface PackageIndex {
  /** Without its credentials, and with a final slash. */
  readonly url: URL;
  /** For messages. A path may hold a token, so it is left out. */
  readonly title: string;
  readonly site: Site;
}

const FLAG = "--index-url";

class NotFound extends SetupError {}

function failure({ status }: Response, { host }: URL): SetupError {
  const answer = `${host} answered ${status}`;
  if (status === 408 || status === 429 || status >= 500) return new Interruption(`${answer}. Try again later.`);
  if (status === 416) return new BadRange(`${answer}. Check your proxy or ${FLAG}.`);
  if (status !== 401 && status !== 403) return new NotFound(`${answer}. Check ${FLAG}.`);
  return new SetupError(
    `${answer}. Put valid credentials in the index's URL, as in https://USER:PASSWORD@HOST/simple.`,
  );
}

function withoutCredentials(url: URL): URL {
  return Object.assign(new URL(url), { username: "", password: "" });
}

export function indexAt({ value, origin }: Setting): PackageIndex {
  const given = URL.parse(value.trim().replace(/^(["'])(.*)\1$/s, "$2"));
  // A password with a slash in it can pass for a port and a path.
  const isMisread = given?.port && !given.username && given.href.includes("@");
  if (given === null || !/^https?:$/.test(given.protocol) || isMisread) {
    throw new SetupError(
      `The package index in ${origin} must be a URL that starts with https:// or http://, with any password percent-encoded.`,
    );
  }
  const url = withoutCredentials(given);
  url.pathname = url.pathname.replace(/\/*$/, "/");
  const credentials = Buffer.from(percentDecoded(`${given.username}:${given.password}`)).toString("base64");
  const authorization = given.username || given.password ? `Basic ${credentials}` : undefined;
  return { url, title: `${url.host} (${origin})`, site: { origin: url.origin, authorization, setting: FLAG, failure } };
}

/** The flag's alone, or else those that pip would ask. */
export function chooseIndexes(flag: string | undefined): PackageIndex[] {
  if (flag !== undefined) return [indexAt({ value: flag, origin: FLAG })];
  const none = pipSetting("no-index");
  if (none !== undefined && /^(y|yes|t|true|on|1)$/i.test(none.value)) {
    throw new SetupError(`${none.origin} tells pip to use no index. Name one with ${FLAG}.`);
  }
  const first = pipSetting("index-url") ?? pipDefaultIndex();
  const extra = pipSetting("extra-index-url");
  const settings = [
    ...(first ? [first] : []),
    ...(extra?.value.split(/\s+/).map((value) => ({ ...extra, value })) ?? []),
  ];
  if (settings.length > 0) return settings.map(indexAt);
  throw new SetupError(
    `No package index is set, and pip is not here to give its default. Pass ${FLAG} with the URL of the Python Package Index's simple API, or of a mirror.`,
  );
}

/** Where the index has a file of a project, if it does. */
export async function findFile(
  { url, site }: PackageIndex,
  project: string,
  file: string,
): Promise<string | undefined> {
  const read = async (): Promise<{ page: string; base: URL }> => {
    const reply = await getAt(site, new URL(`${project}/`, url).href, { accept: "text/html" });
    return { page: await textOf(reply), base: reply.url };
  };
  try {
    const { page, base } = await withRetries(read);
    const links = page
      .matchAll(/<a\s[^>]*?\bhref\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))/gi)
      .map(([, ...forms]) => URL.parse(forms.join("").replaceAll("&amp;", "&"), base.href));
    const link = links.find((each) => each !== null && percentDecoded(each.pathname).endsWith(`/${file}`));
    return link && /^https?:$/.test(link.protocol) ? withoutCredentials(link).href.replace(/#.*/, "") : undefined;
  } catch (error) {
    if (error instanceof NotFound) return undefined;
    throw error;
  }
}
