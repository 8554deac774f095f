// Requests. The token is kept in localStorage, which unlike a cookie belongs to this one port.

const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname + location.hash);
}

const address = (route, parameters) => `api/${route}?${new URLSearchParams(parameters)}`;

export async function get(route, parameters = {}) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(localStorage.getItem("token"))}` };
  const response = await fetch(address(route, parameters), { headers }).catch(() => {
    throw new Error("The view does not answer, so this page is out of date. Start `sis web` again, or the tunnel.");
  });
  const answer = await response.json();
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
