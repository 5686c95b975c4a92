// The string formats that can be enforced, as regular expressions.

const LEAP_YEAR = String.raw`(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)`;
const MONTH_AND_DAY = String.raw`(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`;
const YEAR = String.raw`(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])`;
const DATE = `(?:${YEAR}-${MONTH_AND_DAY}|${LEAP_YEAR}-02-29)`;
const HOUR_AND_MINUTE = String.raw`(?:[01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${HOUR_AND_MINUTE}:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-]${HOUR_AND_MINUTE})`;
const CLOCK_DURATION = String.raw`T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)`;
const CALENDAR_DURATION = String.raw`(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)`;

const LABEL = "[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,48}[a-zA-Z0-9])?";
const HOSTNAME = String.raw`${LABEL}(?:\.${LABEL}){0,4}`;
const WORD = "[a-zA-Z0-9!#$%&'*+/=?^_`{|}~-]+";
const EMAIL = String.raw`${WORD}(?:\.${WORD})*@(?:${LABEL}\.){1,4}[a-zA-Z]{2,24}`;
const OCTET = String.raw`(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const HEXTET = "[0-9a-fA-F]{1,4}";
const hextets = (most: number): string => (most === 0 ? "" : `(?:${HEXTET}(?::${HEXTET}){0,${most - 1}})?`);
const SHORT_IPV6 = [0, 1, 2, 3, 4, 5, 6, 7].map((before) => `${hextets(before)}::${hextets(7 - before)}`).join("|");

const PATH_CHARACTER = String.raw`(?:[\w.~!$&'()*+,;=:@-]|%[0-9a-fA-F]{2})`;
const PATH = `(?:/${PATH_CHARACTER}*)*`;
const QUERY = String.raw`(?:\?(?:${PATH_CHARACTER}|[/?])*)?(?:#(?:${PATH_CHARACTER}|[/?])*)?`;
const AUTHORITY = String.raw`(?:[\w.~:-]+@)?[\w.~-]*(?::\d{1,5})?`;
const URI = `[a-zA-Z][a-zA-Z0-9+.-]*:(?://${AUTHORITY}${PATH}|/?${PATH_CHARACTER}+${PATH})${QUERY}`;
const URI_REFERENCE = String.raw`${URI}|/?(?:[\w.~-]+${PATH})?${QUERY}`;
const POINTER = "(?:/(?:[^~/]|~[01])*)*";

/**
 * The `format`s of JSON Schema and OpenAPI, as patterns. Validators disagree at the margins (leap seconds, quoted
 * mailboxes), so each pattern keeps to what they all accept.
 */
export const STRING_FORMATS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    date: DATE,
    time: TIME,
    "date-time": `${DATE}T${TIME}`,
    duration: String.raw`P(?:\d+W|${CALENDAR_DURATION}(?:${CLOCK_DURATION})?|${CLOCK_DURATION})`,
    email: EMAIL,
    "idn-email": EMAIL,
    hostname: HOSTNAME,
    "idn-hostname": HOSTNAME,
    ipv4: String.raw`${OCTET}(?:\.${OCTET}){3}`,
    ipv6: `${HEXTET}(?::${HEXTET}){7}|${SHORT_IPV6}`,
    uuid: "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    uri: URI,
    iri: URI,
    "uri-reference": URI_REFERENCE,
    "iri-reference": URI_REFERENCE,
    "json-pointer": POINTER,
    "relative-json-pointer": String.raw`(?:0|[1-9]\d*)(?:#|${POINTER})`,
    byte: "(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?",
  }).map(([name, pattern]) => [name, `^(?:${pattern})$`]),
);

/** Formats that the standard defines and that no pattern describes. Any other name is only an annotation. */
export const UNENFORCEABLE_FORMATS: ReadonlySet<string> = new Set(["regex", "uri-template"]);
