// Which jobs the search and the filter by state find, and in which order.

import { STATES, setup } from "./model.js";
import { route } from "./route.js";

/** In lower case, and with paths relative to the setup folder. */
const query = () => (route().get("q") ?? "").toLowerCase().replaceAll(`${setup.folder}/`.toLowerCase(), "").trim();

/** Whether a job passes. A word that starts with "-" must not occur. */
export function currentFilter() {
  const states = route().getAll("state");
  const words = query()
    .split(/\s+/)
    .filter(word => word && word !== "-");
  const rankOf = exactness();
  const fits = (job, word) => (word[0] === "-" ? !has(job, word.slice(1)) : has(job, word));
  const isFound = job => words.every(word => fits(job, word)) || rankOf(job) === 0;
  return job => (!states.length || states.includes(job.state)) && isFound(job);
}

/** A word may also be a path: one that leads to a link of the job, through it, or through the job's folder. */
function has(job, word) {
  if (job.words.includes(word)) return true;
  if (!word.includes("/")) return false;
  const places = job.links.map(link => `${link.toLowerCase()}/`);
  const isOnPath = place => place.startsWith(word) || word.startsWith(place);
  return places.some(isOnPath) || `${word}/`.includes(`/${job.id.toLowerCase()}/`);
}

/** Gives 0 for a job with the whole query as a name, 1 if that is the end of a name, and otherwise 2. */
function exactness() {
  const wanted = query().replace(/\/$/, "");
  return job => {
    if (!wanted) return 2;
    const names = [job.id, job.hash, job.name ?? "", ...job.aliases, ...job.outputs, ...job.links];
    const matching = names.map(name => name.toLowerCase()).filter(name => name.endsWith(wanted));
    if (matching.includes(wanted)) return 0;
    return matching.some(name => name.endsWith(`/${wanted}`)) ? 1 : 2;
  };
}

/** Jobs that the query names come first, then the most urgent. */
export function ranked(jobs) {
  const byUrgency = Object.keys(STATES).flatMap(state => jobs.filter(job => job.state === state));
  const rankOf = exactness();
  const ranks = [[], [], []];
  for (const job of byUrgency) ranks[rankOf(job)].push(job);
  return ranks.flat();
}
