// Calls to the server's JSON API. Each failure is an error with a message for the reader.

const MAX_WAIT_MS = 30_000;
const NO_ANSWER = "The server does not answer. Check that it is running, then try again.";

export class Api {
  // The token is kept only here, never in a URL or in the browser's storage.
  token = "";

  /** GET a path or, given a body, POST it. */
  async call(path, body, token = this.token) {
    const headers = { "Content-Type": "application/json" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers };
    // The URL is relative, so that the page works under a proxy's prefix.
    const response = await fetch(`api/${path}`, {
      ...request,
      signal: AbortSignal.timeout(MAX_WAIT_MS),
    }).catch(() => null);
    if (!response) throw new Error(NO_ANSWER);
    const answer = await response.json().catch(() => null);
    if (response.ok && answer) return answer;
    const message =
      answer?.message ?? `The server's answer could not be read (status ${response.status}).`;
    throw Object.assign(new Error(message), { needsToken: response.status === 401 });
  }
}
