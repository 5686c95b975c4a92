// Runs a clean-up when SIGINT or SIGTERM ends the process.

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Until it is disposed of, a signal that would end the process runs `cleanUp` first. */
export function onInterrupt(cleanUp: () => void): Disposable {
  const dispose = (): void => {
    for (const signal of SIGNALS) process.off(signal, handle);
  };
  const handle = (signal: NodeJS.Signals): void => {
    dispose();
    cleanUp();
    process.kill(process.pid, signal);
  };
  for (const signal of SIGNALS) process.on(signal, handle);
  return { [Symbol.dispose]: dispose };
}
