// A mock model on loopback that speaks the streaming APIs of Anthropic, OpenAI and
// Google. Offered the wanted tool it calls it, and given the result it repeats it.
import { once } from 'node:events';
import http from 'node:http';

// Each API has: result(request), what a tool returned, if one has; tools(request),
// those on offer; and events({tool, input} or {text}), a reply.

const anthropic = {
  result: ({ messages }) => messages.flatMap(({ content }) => content).find(({ type }) => type === 'tool_result')?.content,
  tools: ({ tools = [] }) => tools,
  events: ({ tool, input, text }) => [
    { type: 'message_start', message: { id: 'msg_1', type: 'message', role: 'assistant', model: 'mock', content: [], usage: { input_tokens: 1, output_tokens: 1 } } },
    { type: 'content_block_start', index: 0, content_block: tool ? { type: 'tool_use', id: 'toolu_1', name: tool.name, input: {} } : { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: tool ? { type: 'input_json_delta', partial_json: JSON.stringify(input) } : { type: 'text_delta', text } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: tool ? 'tool_use' : 'end_turn' }, usage: { output_tokens: 1 } },
    { type: 'message_stop' },
  ],
};

const openai = {
  result: ({ input }) => input.find(({ type }) => type === 'function_call_output')?.output,
  tools: ({ tools = [] }) => tools.flatMap((tool) => tool.tools?.map(({ name }) => ({ name, namespace: tool.name })) ?? [{ name: tool.name }]),
  events: ({ tool, input, text }) => [
    { type: 'response.created', response: { id: 'resp_1' } },
    {
      type: 'response.output_item.done',
      item: tool
        ? { type: 'function_call', call_id: 'call_1', ...tool, arguments: JSON.stringify(input) }
        : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] },
    },
    { type: 'response.completed', response: { id: 'resp_1' } },
  ],
};

const google = {
  result: ({ contents }) => contents.flatMap(({ parts }) => parts).find((part) => part.functionResponse)?.functionResponse.response,
  tools: ({ tools = [] }) => tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations),
  events: ({ tool, input, text }) => [{
    candidates: [{ content: { role: 'model', parts: [tool ? { functionCall: { name: tool.name, args: input } } : { text }] }, finishReason: 'STOP' }],
  }],
};

const APIS = [[/\/v1\/messages(\?|$)/, anthropic], [/\/v1\/responses$/, openai], [/:streamGenerateContent/, google]];

/**
 * Resolves to `{url, offered, refused, close()}`. `offered` collects the names of
 * tools. As a proxy it lets nothing through, and `refused` collects the attempts.
 */
export async function startModel(wanted, input) {
  const offered = new Set();
  const refused = [];
  const server = http.createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const [, api] = APIS.find(([pattern]) => pattern.test(request.url)) ?? [];
    if (!request.url.startsWith('/')) refused.push(request.url);
    if (!api || request.method !== 'POST') return response.writeHead(404).end();

    const asked = JSON.parse(body);
    const tools = api.tools(asked).filter(({ name }) => name);
    for (const { name } of tools) offered.add(name);
    const result = api.result(asked);
    const tool = tools.find(({ name }) => name.endsWith(wanted));
    const reply = result || !tool ? { text: `The tool said: ${JSON.stringify(result)}` } : { tool, input };
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(api.events(reply).map((event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`).join(''));
  });
  server.on('connect', (request, socket) => {
    refused.push(request.url);
    socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, offered, refused, close: () => server.close().closeAllConnections() };
}
