/** A problem that the operator can fix. The command prints the message alone, with no stack. */
export class SetupError extends Error {}
