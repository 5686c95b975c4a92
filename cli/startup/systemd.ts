// Tells systemd when the server is ready.

import { execFile } from "node:child_process";
import { log } from "../log.ts";

/**
 * Tells systemd that the server is ready, if systemd is waiting to hear. Neither runtime can send to a Unix datagram
 * socket, so systemd's own tool does it; that is why the unit needs NotifyAccess=all.
 */
export function notifyReady(status: string): void {
  if (!process.env.NOTIFY_SOCKET) return;
  execFile("systemd-notify", ["--ready", `--status=${status}`], (error) => {
    if (error) log(`Warning: systemd was not told that the server is ready: ${error.message.trim()}`);
  });
}
