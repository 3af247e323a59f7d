// Debian 12 and Ubuntu 24.04 ship Node.js 18, which lacks what the official clients use here.
import { webcrypto } from 'node:crypto';

globalThis.crypto ??= webcrypto;

if (!Array.prototype.toReversed) {
  Object.defineProperty(Array.prototype, 'toReversed', { value() { return [...this].reverse(); } });
}
