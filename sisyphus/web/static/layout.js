// Places the boxes of a graph in rows, from top to bottom, within a given width where that is possible.
//
// An arrow that crosses rows gets a narrow slot in each, and all arrows from one box share their slots.

export const BOX = { width: 176, height: 46 };
const GAP = { x: 14, y: 36 };
const SLOT_GAP = 9;
const SWEEPS = 12;

/**
 * `arrows` are pairs of positions among `count` boxes. An arrow to an earlier position is drawn upwards.
 * Returns the corner of each box, and a line for each arrow that no chain of others implies.
 */
export function layOut(count, arrows, width) {
  const kept = withoutImplied(count, arrows);
  const boxes = Array.from({ length: count }, () => ({ isBox: true, parents: [], children: [], above: [], below: [] }));
  for (const { top, bottom } of kept) {
    boxes[top].children.push(boxes[bottom]);
    boxes[bottom].parents.push(boxes[top]);
  }
  const rows = fillRows(boxes, Math.max(2, Math.floor(width / (BOX.width + GAP.x + SLOT_GAP))));
  boxes.forEach(box => addSlots(box, rows));
  untangle(rows);
  const usedWidth = spread(rows, width);
  return {
    width: usedWidth,
    height: Math.max(0, rowTop(rows.length) - GAP.y),
    corners: boxes.map(box => ({ x: box.x - BOX.width / 2, y: rowTop(box.row) })),
    lines: kept.map(arrow => ({ ...arrow, path: path(boxes[arrow.top], boxes[arrow.bottom]) })),
  };
}

const rowTop = row => row * (BOX.height + GAP.y);
const mean = values => values.reduce((sum, value) => sum + value, 0) / values.length;

function withoutImplied(count, arrows) {
  const into = Array.from({ length: count }, () => new Map());
  for (const [from, to] of arrows) {
    const [top, bottom] = from < to ? [from, to] : [to, from];
    into[bottom].set(top, { top, bottom, ...into[bottom].get(top), [from < to ? "down" : "up"]: true });
  }
  const ancestors = [];
  return into.flatMap(incoming => {
    const found = new Set();
    ancestors.push(found);
    return [...incoming.values()]
      .sort((a, b) => b.top - a.top)
      .filter(({ top, down, up }) => {
        const isImplied = found.has(top);
        if (down && !isImplied) for (const ancestor of [top, ...ancestors[top]]) found.add(ancestor);
        return up || !isImplied;
      });
  });
}

/** Each box takes the first row with room below its parents. Those that nothing holds up then sink to their children. */
function fillRows(boxes, columns) {
  const rows = [];
  const hasRoom = row => (rows[row] ??= []).length < columns;
  for (const box of boxes) {
    box.row = Math.max(0, ...box.parents.map(parent => parent.row + 1));
    while (!hasRoom(box.row)) box.row++;
    rows[box.row].push(box);
  }
  for (const box of boxes.toReversed().filter(box => box.children.length && !box.parents.length)) {
    rows[box.row].splice(rows[box.row].indexOf(box), 1);
    box.row = Math.min(...box.children.map(child => child.row)) - 1;
    while (!hasRoom(box.row)) box.row--;
    rows[box.row].push(box);
  }
  const used = rows.filter(row => row.length);
  used.forEach((row, index) => row.forEach(box => (box.row = index)));
  return used;
}

/** `box.trunk` is the box and its slots in the rows below it. */
function addSlots(box, rows) {
  const join = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  box.trunk = [box];
  for (let row = box.row + 1; box.children.some(child => child.row > row); row++) {
    const slot = { row, above: [], below: [] };
    rows[row].push(slot);
    join(box.trunk.at(-1), slot);
    box.trunk.push(slot);
  }
  for (const child of box.children) join(box.trunk[child.row - box.row - 1], child);
}

/** Sorts each row by the mean rank of its items' neighbours, downwards and upwards in turn, and keeps the best. */
function untangle(rows) {
  const rank = row => row.forEach((item, index) => (item.rank = (index + 0.5) / row.length));
  rows.forEach(rank);
  let best = { crossings: crossings(rows), rows: rows.map(row => [...row]) };
  for (let sweep = 0; sweep < SWEEPS && best.crossings; sweep++) {
    const side = sweep % 2 ? "below" : "above";
    for (const row of sweep % 2 ? rows.toReversed() : rows) {
      for (const item of row) if (item[side].length) item.rank = mean(item[side].map(other => other.rank));
      rank(row.sort((a, b) => a.rank - b.rank));
    }
    const found = crossings(rows);
    if (found < best.crossings) best = { crossings: found, rows: rows.map(row => [...row]) };
  }
  rows.splice(0, rows.length, ...best.rows);
}

function crossings(rows) {
  let total = 0;
  for (const row of rows) {
    const earlier = [];
    for (const item of row) {
      for (const { rank } of item.below) for (const other of earlier) total += other > rank;
      earlier.push(...item.below.map(other => other.rank));
    }
  }
  return total;
}

/** Sets each item's middle `x` near those of its neighbours, and returns the width that is used. */
function spread(rows, width) {
  const half = item => (item.isBox ? BOX.width + GAP.x : SLOT_GAP) / 2;
  const lengths = rows.map(row => row.reduce((left, item) => (item.offset = left + half(item)) + half(item), 0));
  const room = Math.max(width, ...lengths);
  rows.forEach((row, index) => row.forEach(item => (item.x = item.offset + (room - lengths[index]) / 2)));
  for (let sweep = 0; sweep < 3 * SWEEPS; sweep++) {
    for (const row of sweep % 2 ? rows : rows.toReversed())
      pull(row, room - lengths[rows.indexOf(row)], amidNeighbours);
  }
  rows.forEach((row, index) => pull(row, room - lengths[index], straightDown));
  const items = rows.flat();
  const left = items.reduce((least, item) => Math.min(least, item.x - half(item)), Infinity);
  items.forEach(item => (item.x -= left));
  return items.reduce((most, item) => Math.max(most, item.x + half(item)), 0);
}

function amidNeighbours({ above, below, x }) {
  return above.length || below.length ? mean([...above, ...below].map(other => other.x)) : x;
}

/** Takes the kink out of an arrow that is nearly vertical. */
function straightDown({ above, isBox, x }) {
  return above.find(other => Math.abs(other.x - x) < (isBox ? 24 : 60))?.x ?? x;
}

/** Moves the items as near to where they want to be as their order allows. Those that would overlap move as one run. */
function pull(row, slack, wantedBy) {
  const runs = [];
  for (const item of row) {
    let run = { items: [item], shift: wantedBy(item) - item.offset };
    while (runs.length && runs.at(-1).shift > run.shift) {
      const before = runs.pop();
      const items = [...before.items, ...run.items];
      run = { items, shift: (before.shift * before.items.length + run.shift * run.items.length) / items.length };
    }
    runs.push(run);
  }
  for (const { items, shift } of runs) {
    for (const item of items) item.x = item.offset + Math.max(0, Math.min(slack, shift));
  }
}

function path(top, bottom) {
  const stops = [...top.trunk.slice(0, bottom.row - top.row), bottom];
  const pieces = stops.slice(1).map((stop, index) => {
    const y = rowTop(stop.row);
    const bend = y - GAP.y / 2 - 4;
    const onwards = stop.isBox ? y - 3 : y + BOX.height;
    return `C${stops[index].x},${bend} ${stop.x},${bend} ${stop.x},${y - 8}V${onwards}`;
  });
  return `M${top.x},${rowTop(top.row) + BOX.height}${pieces.join("")}`;
}
