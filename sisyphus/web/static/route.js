// All that decides what is shown stands behind the `#` of the address, so that any of it can be bookmarked.

export const route = () => new URLSearchParams(location.hash.slice(1));

/** A list repeats its parameter, and an empty value removes it. */
export function link(changes, parameters = new URLSearchParams()) {
  for (const [name, value] of Object.entries(changes)) {
    parameters.delete(name);
    for (const item of [value].flat()) if (item) parameters.append(name, item);
  }
  return `#${parameters.toString().replaceAll("%2F", "/")}`;
}

/** To the present page, with some changes. */
export const changed = changes => link(changes, route());

export const jobLink = (id, tab, file) => link({ job: id, tab, file });

/** Whether a job passes the search and the filter by state. A word that starts with "-" must not occur. */
export function currentFilter() {
  const states = route().getAll("state");
  const words = (route().get("q") ?? "")
    .toLowerCase()
    .split(/\s+/)
    .filter(word => word && word !== "-");
  const fits = (job, word) => (word[0] === "-" ? !job.words.includes(word.slice(1)) : job.words.includes(word));
  return job => (!states.length || states.includes(job.state)) && words.every(word => fits(job, word));
}
