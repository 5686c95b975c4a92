// The error with which a command refuses to start or go on. docs/troubleshooting.md lists the cases.

/** A problem that the operator can fix. The command prints the message alone, with no stack. */
export class SetupError extends Error {}
