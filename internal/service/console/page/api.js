// Asks the console's server.

export class Refused extends Error {}

// channel returns a function that asks for one path. A new question cancels the one before,
// which then resolves to null, so that a slow answer never replaces a newer one.
export function channel(path, timeout = 15_000) {
  let latest;
  return async (parameters = {}) => {
    latest?.abort();
    const mine = (latest = new AbortController());
    try {
      const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(timeout)]);
      const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, { signal });
      if (!response.ok) throw new Refused((await response.text()).trim().slice(0, 1000) || response.statusText);
      return await response.json();
    } catch (error) {
      if (mine.signal.aborted) return null;
      throw error;
    }
  };
}

// quietly is for a request made between refreshes. If the server has gone, the next refresh says so.
export const quietly = (promise) => promise.catch((error) => console.warn(error));
