// The error that fails one job, and leaves the engine running.

export class JobFault extends Error {}
