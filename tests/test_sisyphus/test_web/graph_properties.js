// Returns what is wrong with the groupings and layouts of some seeded random graphs.
async () => {
  const [{ setup, takeIn, reach }, { boxesOf, withArrows }, { BOX, layOut }] = await Promise.all(
    ["model", "grouping", "layout"].map(name => import(`/static/${name}.js`)),
  );
  const faults = new Set();
  const require = (condition, fault) => condition || faults.add(fault);
  let seed = 1;
  const below = limit => (seed = (seed * 48271) % 2147483647) % limit;

  function checkLayout({ boxes, arrows }) {
    const { corners, lines, width } = layOut(boxes.length, arrows, 300 + below(1000));
    corners.forEach((a, index) => {
      require(a.x >= 0 && a.x + BOX.width <= width, "a box sticks out");
      require(corners.slice(0, index).every(b => a.y !== b.y || Math.abs(a.x - b.x) >= BOX.width), "boxes overlap");
    });
    require(lines.every(({ top, bottom }) => corners[top].y < corners[bottom].y), "a line does not lead down");
    const next = boxes.map(() => []);
    for (const { top, bottom, up, down } of lines) {
      if (down) next[top].push(bottom);
      if (up) next[bottom].push(top);
    }
    const reached = boxes.map((_, from) => reach(from, at => next[at]));
    require(arrows.every(([from, to]) => reached[from].has(to)), "a dependency cannot be seen");
  }

  const shapes = {
    chain: index => [index - 1],
    fan: () => [0],
    tangle: index => Array.from({ length: below(3) }, () => below(index)),
  };
  const shown = { ...setup };
  for (const [size, shape] of [
    [1, "fan"],
    [40, "tangle"],
    [300, "tangle"],
    [3000, "chain"],
    [10000, "fan"],
  ]) {
    const jobs = Array.from({ length: size }, (_, index) => ({
      id: `recipe/Class${below(5)}.${index}`,
      inputs: index ? [...new Set(shapes[shape](index))] : [],
      aliases: below(4) ? [] : [`set${below(3)}/run${below(size)}`],
      block: below(2) ? [] : [`block${below(100)}`],
    }));
    takeIn({ jobs, states: jobs.map(() => "waiting"), activities: {} });
    for (const grouping of ["class", "alias", "block"]) {
      for (let keys = []; keys;) {
        const { boxes, members, trail } = boxesOf(setup.jobs, grouping, keys);
        const grouped = boxes.flatMap(box => box.members);
        require(trail.length === keys.length && keys.length < 8, "a group does not open");
        require(grouped.length === members.length && new Set(grouped).size === members.length, "a job is lost");
        require(boxes.length <= 80, "too many boxes");
        checkLayout(withArrows(boxes));
        const [largest] = boxes.filter(box => !box.job).sort((a, b) => b.members.length - a.members.length);
        keys = largest && !faults.size && [...keys, largest.key];
      }
    }
  }
  Object.assign(setup, shown);
  return [...faults];
};
