// Requests. The token is kept in localStorage, which unlike a cookie belongs to this one port.

let token = new URLSearchParams(location.search).get("token");
if (token) history.replaceState(null, "", location.pathname + location.hash);

const address = (route, parameters) => `api/${route}?${new URLSearchParams(parameters)}`;

/** All tabs share the stored token. So only one that works is stored, and a tab whose own is old takes that. */
async function authorized(url) {
  const stored = localStorage.getItem("token");
  let response;
  for (const candidate of new Set([token ?? stored, stored])) {
    response = await fetch(url, { headers: { Authorization: `Bearer ${encodeURIComponent(candidate)}` } });
    if (response.status === 401) continue;
    if (response.ok) localStorage.setItem("token", (token = candidate));
    break;
  }
  return response;
}

export async function get(route, parameters = {}) {
  let response, answer;
  try {
    response = await authorized(address(route, parameters));
    answer = await response.json();
  } catch {
    throw new Error("The view does not answer, so this page is out of date. Start `sis web` again, or the tunnel.");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Of a whole file. `key` comes from the server, and opens this file only. */
export const fileAddress = (job, { name, key }) => address("file", { job, name, key });

/** Wraps a function so that its runs never overlap. Calls during a run lead to one more run. */
export function oneAtATime(run) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    while (wanted && !running) {
      [wanted, running] = [false, true];
      await run().finally(() => (running = false));
    }
  };
}

const PAUSE_FACTOR = 10;
const LONGEST_PAUSE_MILLISECONDS = 30_000;
let timesShown = 0;
document.addEventListener("visibilitychange", () => timesShown++);

/**
 * Like `get`, for a question that is asked at each poll. No answer is final, since a job can run again between two
 * polls and be in the same state. But a slow answer is reused for a while, unless the `situation` is another or the
 * page has been in the background.
 */
export function paced(route) {
  let latest = null;
  return async (parameters, situation) => {
    const key = JSON.stringify([parameters, situation, timesShown]);
    if (latest?.key !== key || Date.now() >= latest.due) {
      const began = Date.now();
      const answer = await get(route, parameters);
      latest = { key, answer, due: began + Math.min(LONGEST_PAUSE_MILLISECONDS, PAUSE_FACTOR * (Date.now() - began)) };
    }
    return latest.answer;
  };
}
