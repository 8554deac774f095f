// What is shown stands behind the `#` of the address, so that any page can be bookmarked.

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
