import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `probe` gives a truthy value and returns it. A throw counts as "not yet". */
export async function waitUntil(probe, { timeout = 20_000, interval = 20, what = probe } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    let cause;
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`, { cause });
    await sleep(interval);
  }
}
