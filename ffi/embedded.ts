// The native libraries inside the executable. The build replaces this module.

export interface Embedded {
  /** Changes whenever any of the files does. */
  readonly digest: string;
  /** Where each library is inside the executable, compressed with zstd, by its path in the library folder. */
  readonly files: Readonly<Record<string, string>>;
}

/** The build replaces this module. Run from source, nothing is embedded. */
export const embedded: Embedded | undefined = undefined;
