// The colours of curves: as many as are asked for, each as unlike those before it as possible.

const FIRST = ["#3b74d1", "#e0782b", "#2c9c6a", "#c9497d", "#8462cf", "#1f9fb5", "#a58a1f", "#7a8494"];
const LEVELS = Array.from({ length: 11 }, (_, step) => 15 + 22 * step);

/** As [red, green, blue]. */
const taken = FIRST.map(hex => [1, 3, 5].map(start => parseInt(hex.slice(start, start + 2), 16)));
const brightness = ([red, green, blue]) => 0.3 * red + 0.59 * green + 0.11 * blue;
/** The eye tells greens apart best. */
const distance = (one, other) => [2, 4, 3].reduce((sum, weight, at) => sum + weight * (one[at] - other[at]) ** 2, 0);
const distanceToTaken = colour => Math.min(...taken.map(other => distance(colour, other)));

/** Those that show on both the light and the dark page. */
const usable = LEVELS.flatMap(red => LEVELS.flatMap(green => LEVELS.map(blue => [red, green, blue]))).filter(
  colour => brightness(colour) > 75 && brightness(colour) < 185,
);

export function nthColour(number) {
  while (taken.length <= number) {
    const distances = usable.map(distanceToTaken);
    taken.push(usable[distances.indexOf(Math.max(...distances))]);
  }
  return `rgb(${taken[number].join(" ")})`;
}
