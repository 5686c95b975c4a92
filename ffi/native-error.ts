// The error that the native layer's failures become.

/** The native layer could not do something. The message is fit to show. */
export class NativeError extends Error {}
