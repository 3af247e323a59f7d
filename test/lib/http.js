// HTTP with nothing added or corrected, and plain sockets.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';

import { waitUntil } from './wait.js';

/**
 * Sends a request and resolves once the headers are in, to
 * `{status, headers, text(), messages(), close()}`. `messages()` iterates over
 * the JSON-RPC messages of a JSON or event-stream body as they arrive.
 *
 * A body that is no string or Buffer is sent as JSON, and an undefined header
 * is left out. Other options (agent, ca, signal, socketPath) go to node:http.
 */
export async function openRequest(url, { method = 'POST', headers = {}, body, ...options } = {}) {
  const outgoing = (String(url).startsWith('https:') ? https : http).request(url, {
    method,
    headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined)),
    agent: false,
    ...options,
  });
  const verbatim = body === undefined || typeof body === 'string' || Buffer.isBuffer(body);
  outgoing.end(verbatim ? body : JSON.stringify(body));
  const response = await new Promise((resolve, reject) => {
    outgoing.on('response', resolve).on('error', reject);
  });
  response.setEncoding('utf8');

  const text = async () => (await response.toArray()).join('');
  async function* messages() {
    if (!isEventStream(response)) {
      yield JSON.parse(await text());
      return;
    }
    let pending = '';
    for await (const chunk of response) {
      const events = (pending + chunk).split('\n\n');
      pending = events.pop();
      yield* events.flatMap(parseEvent);
    }
  }
  return { status: response.statusCode, headers: response.headers, text, messages, close: () => outgoing.destroy() };
}

const isEventStream = ({ headers }) => headers['content-type']?.startsWith('text/event-stream');

const parseEvent = (event) =>
  event.split('\n').filter((line) => line.startsWith('data:')).map((line) => JSON.parse(line.slice(5)));

/**
 * As openRequest, but reads to the end: `{status, headers, text, json}`.
 * For an event stream, `json` is its last message.
 */
export async function request(url, options) {
  const response = await openRequest(url, options);
  const { status, headers } = response;
  const text = await response.text();
  let json;
  if (isEventStream(response)) json = text.split('\n\n').flatMap(parseEvent).at(-1);
  else if (text && headers['content-type']?.includes('json')) json = JSON.parse(text);
  return { status, headers, text, json };
}

/**
 * Connects to a loopback port or a Unix socket's path. The socket gains
 * `received`, all text so far, and `waitFor(pattern)` and `waitForClose()`,
 * which resolve to that text.
 */
export async function openSocket(target) {
  const socket = net.connect(typeof target === 'number' ? { port: target, host: '127.0.0.1' } : { path: target });
  await once(socket, 'connect');
  socket.received = '';
  socket.setEncoding('utf8').on('data', (chunk) => (socket.received += chunk));
  // A reset is one of the ways in which a server closes.
  socket.on('error', () => {});
  const until = async (probe, what) => {
    await waitUntil(probe, { what, interval: 2 });
    return socket.received;
  };
  socket.waitFor = (pattern) => until(() => pattern.test(socket.received), pattern);
  socket.waitForClose = () => until(() => socket.destroyed, 'the server to close the connection');
  return socket;
}

/** Sends bytes and resolves to `{status, text}` once a whole reply is in or the server has closed. */
export async function rawRequest(target, bytes, { timeout } = {}) {
  const socket = await openSocket(target);
  const isWhole = () => {
    const end = socket.received.indexOf('\r\n\r\n');
    const length = socket.received.slice(0, end).match(/^content-length: *(\d+)/im)?.[1];
    return end >= 0 && Buffer.byteLength(socket.received.slice(end + 4)) >= Number(length);
  };
  try {
    socket.write(bytes);
    await waitUntil(() => socket.destroyed || isWhole(), { what: 'a reply', interval: 2, timeout });
  } finally {
    socket.destroy();
  }
  return { status: Number(socket.received.match(/^HTTP\/1\.[01] (\d+)/)?.[1]) || null, text: socket.received };
}

/** A loopback port that is free now. */
export async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A POST of `{headers, body}` as text, for a plain socket. */
export function wireFormat({ headers, body }, path = '/mcp') {
  const text = JSON.stringify(body);
  const lines = Object.entries({ host: 'localhost', ...headers, 'content-length': Buffer.byteLength(text) })
    .map(([name, value]) => `${name}: ${value}\r\n`);
  return `POST ${path} HTTP/1.1\r\n${lines.join('')}\r\n${text}`;
}
