// Turns flags and the environment into the address, TLS files, API keys and browser rules.

import { createPrivateKey, X509Certificate } from "node:crypto";
import type { BrowserRules } from "../../api/http/browser-guard.ts";
import type { Address } from "../../api/http/listen.ts";
import { SetupError } from "../../common/setup-error.ts";
import type { Values } from "../flags/parser.ts";
import { type accessFlags, apiKey, type serverFlags } from "../flags/server-flags.ts";
import { KeySource } from "./key-source.ts";

type AccessValues = Values<typeof serverFlags & typeof accessFlags>;

/** Where the server listens, and who may use it. */
export interface Access {
  readonly address: Address;
  readonly keys: KeySource;
  readonly browsers: BrowserRules;
  /** Whether other machines can use it with no key. */
  readonly exposed: boolean;
}

function checked<T>(fault: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new SetupError(`${fault} ${(error as Error).message}.`);
  }
}

function addressOf(values: AccessValues): Address {
  const { host = "127.0.0.1", port = 8000, uds, "ssl-certfile": cert, "ssl-keyfile": key = cert } = values;
  if (key === undefined) return uds === undefined ? { host, port } : { socket: uds };
  if (cert === undefined) throw new SetupError("--ssl-keyfile needs its certificate: add --ssl-certfile.");
  if (uds !== undefined) throw new SetupError("--uds does not take TLS. Leave out one or the other.");
  const certificate = checked("--ssl-certfile must hold a PEM certificate:", () => new X509Certificate(cert));
  const privateKey = checked("--ssl-keyfile must hold a PEM key with no passphrase:", () =>
    // Without a passphrase to try, OpenSSL would ask for one on the terminal.
    createPrivateKey({ key, passphrase: "" }),
  );
  if (certificate.checkPrivateKey(privateKey)) return { host, port, tls: { cert, key } };
  throw new SetupError("--ssl-keyfile is not the key of the first certificate in --ssl-certfile.");
}

function keysOf(values: AccessValues, fromEnvironment: string | undefined): KeySource {
  const { "api-key": given, "api-key-file": file } = values;
  if (given || file || !fromEnvironment) return new KeySource(given, file);
  return new KeySource([checked("VLLM_API_KEY", () => apiKey(fromEnvironment))]);
}

export function accessOf(values: AccessValues, environment: NodeJS.ProcessEnv): Access {
  const address = addressOf(values);
  const keys = keysOf(values, environment.VLLM_API_KEY);
  const isKeylessPort = "host" in address && keys.isOpen;
  const isLoopback = "host" in address && /^(localhost|127\.[\d.]+|::1)$/i.test(address.host);
  // Host is checked only on keyless loopback: elsewhere the names are unknown, or the key stops DNS rebinding.
  const hosts = values["allowed-hosts"]?.flat() ?? (isKeylessPort && isLoopback ? [] : ["*"]);
  const origins = values["allowed-origins"]?.flat() ?? [];
  return { address, keys, browsers: { origins, hosts }, exposed: isKeylessPort && !isLoopback };
}
