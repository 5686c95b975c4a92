// The operator's rules for a request's images, and the error for an image that cannot be had within them.

export interface MediaRules {
  /** The most images in a prompt. */
  readonly imageLimit: number;
  readonly takesProcessorArguments: boolean;
  /** If there are any, the only hosts to fetch from, at whatever address. Each is `host` or `host:port`. */
  readonly domains: readonly string[];
  /** The folder under which `file:` URLs may point. */
  readonly folder?: string;
  /** For one image, with its redirects. */
  readonly timeoutMs: number;
  readonly followsRedirects: boolean;
}

/** vLLM's. */
export const DEFAULT_RULES: MediaRules = {
  imageLimit: 999,
  takesProcessorArguments: true,
  domains: [],
  timeoutMs: 5000,
  followsRedirects: true,
};

/** Its message goes to the client, or in a tool result to the model. */
export class Unavailable extends Error {}

const MOST_FILE_MIB = 32;

export function checkFileSize(bytes: number): void {
  if (bytes > MOST_FILE_MIB * 2 ** 20)
    throw new Unavailable(`The image is over ${MOST_FILE_MIB} MiB. Send a smaller one.`);
}
