// The status API. The token goes in a header and never in an address, which rules out EventSource.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, query, signal) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = { Authorization: `Bearer ${encodeURI(sessionStorage.getItem("token"))}` };
  const response = await fetch(`api/v1/${path}?${parameters}`, { headers, signal });
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({ message: `HTTP ${response.status}` }));
  throw new Refusal(response.status, message);
}

export const get = async (path, query = {}) => (await request(path, query)).json();

export async function getAll(path) {
  const items = new Map();
  let page = {};
  do {
    page = await get(path, { limit: 1000, continue: page.continue });
    for (const item of page.items) items.set(item.name, item);
  } while (page.continue);
  return items;
}

export async function listen(query, signal, onEvent) {
  const response = await request("events", query, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      if (name) await onEvent(name, JSON.parse(data));
    }
  }
}
