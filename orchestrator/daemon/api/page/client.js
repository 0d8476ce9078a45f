// The status API. Requests are short, since a browser shares six connections among all its tabs.

const GIVE_UP_AFTER = 8000;
// A costly answer is kept for this many times as long as it took.
const KEPT_FOR = 20;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const teardownPath = (name, part) => ["teardowns", encodeURIComponent(name), part].filter(Boolean).join("/");

// For `catch`: turns these refusals into `{ refusal }`, for a part of a view that can say so by itself.
export const allowing = (...statuses) => (error) => {
  if (statuses.includes(error.status)) return { refusal: error.message };
  throw error;
};

// One client serves one address, and is aborted with it. So no answer can reach another view.
export class Client {
  #signal;
  #kept = new Map();

  constructor(signal) {
    this.#signal = signal;
  }

  async get(path, query = {}) {
    const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
    const headers = { Authorization: `Bearer ${encodeURI(sessionStorage.getItem("token"))}` };
    const signal = AbortSignal.any([this.#signal, AbortSignal.timeout(GIVE_UP_AFTER)]);
    let response, body;
    try {
      response = await fetch(`api/v1/${path}?${parameters}`, { headers, signal });
      body = await response.json();
    } catch {
      if (response?.ok === false) throw new Refusal(response.status, `HTTP ${response.status}`);
      throw new Refusal(0, signal.aborted ? "the daemon does not answer" : "the daemon cannot be reached");
    }
    if (!response.ok) throw new Refusal(response.status, body.message);
    return body;
  }

  // Like `get`, but asks again only after a while, or when `version` changes. The answer's `asOf` is its time.
  async getSeldom(path, query, { version = "", keepFor = 0 } = {}) {
    const [kept, asOf] = [this.#kept.get(path), Date.now()];
    if (kept?.version === version && asOf < kept.until) return kept.answer;
    const answer = { ...(await this.get(path, query)), asOf };
    this.#kept.set(path, { answer, version, until: asOf + Math.max(keepFor, KEPT_FOR * (Date.now() - asOf)) });
    return answer;
  }
}
