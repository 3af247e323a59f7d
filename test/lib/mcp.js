// MCP in both eras, by hand and through the official clients.
import assert from 'node:assert/strict';

import { request } from './http.js';

export const ERAS = ['legacy', 'modern'];
export const VERSIONS = { legacy: '2025-11-25', modern: '2026-07-28' };

const CLIENT_INFO = { name: 'mcpsql-tests', version: '1' };
let lastId = 0;

const authorization = (key) => (key ? { authorization: `Bearer ${key}` } : {});

/** The `{headers, body}` of a well-formed request. Header names are lowercase. */
export function rpcRequest(key, method, params = {}, options = {}) {
  const { era = 'legacy', version = VERSIONS[era], capabilities = {}, session } = options;
  const id = options.id ?? (method.startsWith('notifications/') ? undefined : ++lastId);
  const headers = {
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'mcp-protocol-version': version,
    ...authorization(key),
    ...(session && { 'mcp-session-id': session }),
  };
  const body = { jsonrpc: '2.0', id, method, params };
  if (era === 'modern') {
    const name = params.name ?? params.uri;
    Object.assign(headers, { 'mcp-method': method }, name && { 'mcp-name': name });
    body.params = {
      ...params,
      _meta: {
        'io.modelcontextprotocol/protocolVersion': version,
        'io.modelcontextprotocol/clientCapabilities': capabilities,
        ...params._meta,
      },
    };
  }
  return { headers: { ...headers, ...options.headers }, body };
}

/**
 * Sends one request and resolves to `{status, headers, text, json}`. Options:
 * era, version, id, capabilities, session, headers, and those of request().
 */
export const rpc = (url, key, method, params, options = {}) =>
  request(url, { ...options, ...rpcRequest(key, method, params, options) });

/** Resolves to a tool's result, which may be an error; any other reply fails the test. */
export async function callTool(url, key, name, args = {}, options = {}) {
  const { status, text, json } = await rpc(url, key, 'tools/call', { name, arguments: args }, options);
  assert.ok(status === 200 && json?.result, `${name}: HTTP ${status} ${text}`);
  return json.result;
}

/** Opens a legacy session and resolves to its id. */
export async function openSession(url, key, { version = VERSIONS.legacy, capabilities = {}, ...options } = {}) {
  const params = { protocolVersion: version, capabilities, clientInfo: CLIENT_INFO };
  const reply = await rpc(url, key, 'initialize', params, { version, ...options });
  assert.equal(reply.status, 200, reply.text);
  const session = reply.headers['mcp-session-id'];
  await rpc(url, key, 'notifications/initialized', {}, { version, session, ...options });
  return session;
}

/** The first text block of a result. */
export const textOf = (result) => result.content[0].text;

/** The same parsed as JSON, from a result that must be a success. */
export function jsonOf(result) {
  assert.ok(!result.isError, textOf(result));
  return JSON.parse(textOf(result));
}

/**
 * Connects the era's official client. `onElicit(params)` declares and answers
 * elicitation; `client` and `transport` add to those objects' options.
 */
export async function connectClient(url, key, { era = 'legacy', onElicit, headers, ...options } = {}) {
  const modern = era === 'modern';
  const { Client, StreamableHTTPClientTransport, ElicitRequestSchema } = modern
    ? await import('@modelcontextprotocol/client')
    : {
        ...(await import('@modelcontextprotocol/sdk/client/index.js')),
        ...(await import('@modelcontextprotocol/sdk/client/streamableHttp.js')),
        ...(await import('@modelcontextprotocol/sdk/types.js')),
      };
  const client = new Client(CLIENT_INFO, {
    capabilities: onElicit ? { elicitation: { form: {} } } : {},
    ...(modern && { versionNegotiation: { mode: 'auto' } }),
    ...options.client,
  });
  if (onElicit) {
    client.setRequestHandler(modern ? 'elicitation/create' : ElicitRequestSchema, ({ params }) => onElicit(params));
  }
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: { ...authorization(key), ...headers } },
    ...options.transport,
  });
  await client.connect(transport);
  const version = modern ? client.getNegotiatedProtocolVersion() : transport.protocolVersion;
  if (version !== VERSIONS[era]) await client.close();
  assert.equal(version, VERSIONS[era], `the ${era} client negotiated another era`);
  return client;
}
