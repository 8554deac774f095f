// Which trainings are drawn, and in which colour. A choice lasts as long as the browser's tab, whatever else is shown.

const KEY = "trainings";

/** By job id, the number of its colour; null until the user has chosen. */
export function ticks() {
  const stored = sessionStorage.getItem(KEY);
  return stored && new Map(JSON.parse(stored));
}

/** With null, the page chooses again. */
export function setTicks(chosen) {
  if (chosen) sessionStorage.setItem(KEY, JSON.stringify([...chosen]));
  else sessionStorage.removeItem(KEY);
}

/** The others keep their colours, and a new one gets the first that is free. */
export function toggled(chosen, id) {
  const changed = new Map(chosen);
  if (changed.delete(id)) return changed;
  const taken = new Set(changed.values());
  let number = 0;
  while (taken.has(number)) number++;
  return changed.set(id, number);
}
