// Numbers in words.

export const count = number => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  const hours = Math.round(seconds / 3600);
  if (seconds < 90) return `${seconds < 10 ? +seconds.toFixed(1) : Math.round(seconds)} s`;
  if (minutes < 60) return `${minutes} min`;
  if (hours < 48) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.floor(hours / 24)} d${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${+amount.toFixed(amount < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function number(value) {
  if (value === null) return "not finite";
  const rounded = +value.toPrecision(4);
  return rounded && (Math.abs(rounded) < 0.01 || Math.abs(rounded) >= 1e6) ? rounded.toExponential() : `${rounded}`;
}

export function moment(seconds) {
  const date = new Date(1000 * seconds);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString("en-GB", { ...day, hour: "2-digit", minute: "2-digit" });
}

/** As a terminal would show it: without escape codes, and of a line that was written over, only the last version. */
export function terminalText(text) {
  const lines = text.replace(/\x1b\[[\d;?]*[A-Za-z]/g, "").split("\n");
  return lines.map(line => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
