const canvas = document.querySelector("canvas");

function keepOnly(name, elements) {
  for (const old of document.querySelectorAll("." + name)) old.classList.remove(name);
  for (const element of elements) element.classList.add(name);
}

// mark highlights all that comes from one source line, and scrolls the other panes to it.
function mark(clicked) {
  keepOnly("marked", document.querySelectorAll(`[data-link="${clicked.dataset.link}"]`));
  for (const pane of document.querySelectorAll(".scroll")) {
    const first = pane.querySelector(".marked");
    if (first && !pane.contains(clicked)) pane.scrollTop = first.offsetTop - 36;
  }
}

const bitsFor = (size) => 32 - Math.clz32(size - 1);

// extract gathers the bits of an index that a layout's list names; a place of -1 names none.
const extract = (index, places) => (places ?? []).reduce((n, place, i) => (place < 0 ? n : n | (((index >> place) & 1) << i)), 0);

// holder finds the element at a row-major position. A layout counts in a shape padded to powers of two.
function holder(tile, position) {
  let index = 0, shift = 0;
  const at = [];
  for (const size of tile.Shape.toReversed()) {
    at.unshift(position % size);
    index |= at[0] << shift;
    shift += bitsFor(size);
    position = Math.floor(position / size);
  }
  return { at, warp: extract(index, tile.Warps), lane: extract(index, tile.Lanes), register: extract(index, tile.Regs) };
}

function draw(row) {
  keepOnly("shown", [row]);
  const tile = tiles[row.dataset.tile], count = tile.Shape.reduce((a, b) => a * b), last = tile.Shape.at(-1);
  const longest = 256, cols = count === last || last === 1 ? Math.min(count, longest / 4) : last, rows = Math.ceil(count / cols);
  const cell = Math.max(1, Math.min(18, Math.floor(16384 / Math.max(rows, cols)))), shown = Math.min(count, 1 << 16);
  canvas.width = cols * cell;
  canvas.height = Math.ceil(shown / cols) * cell;
  const pen = canvas.getContext("2d");
  Object.assign(pen, { font: "10px sans-serif", textAlign: "center", textBaseline: "middle" });
  for (let position = 0; position < shown; position++) {
    const { warp, lane } = holder(tile, position), x = (position % cols) * cell, y = Math.floor(position / cols) * cell;
    pen.fillStyle = `hsl(${205 + warp * 137.5} 65% ${lane % 2 ? 86 : 70}%)`;
    pen.fillRect(x, y, cell, cell);
    pen.fillStyle = "black";
    if (cell >= 14) pen.fillText(lane, x + cell / 2, y + cell / 2);
  }
  const copies = 1 << [...(tile.Lanes ?? []), ...(tile.Warps ?? [])].filter((place) => place < 0).length;
  document.getElementById("caption").textContent =
    `${tile.Name} ${tile.Type}${cols === last ? "" : `, ${cols} elements to a row`}${shown < count ? `, the first ${shown}` : ""}. ` +
    `A colour is a warp and a number a lane.${copies > 1 ? ` ${copies} threads hold each element; the first is shown.` : ""}`;
  canvas.onmousemove = (event) => {
    const position = Math.floor(event.offsetY / cell) * cols + Math.floor(event.offsetX / cell);
    const { at, warp, lane, register } = holder(tile, position);
    document.getElementById("pointed").textContent =
      position < shown ? `Element [${at.join(", ")}] is register ${register} of lane ${lane} in warp ${warp}.` : "";
  };
}

const elements = (row) => tiles[row.dataset.tile].Shape.reduce((a, b) => a * b);

function drawLargest(selector) {
  const rows = [...document.querySelectorAll(selector)];
  if (rows.length) draw(rows.reduce((best, row) => (elements(row) > elements(best) ? row : best)));
}

document.addEventListener("click", (event) => {
  const clicked = event.target.closest("[data-link], [data-tile]");
  if (!clicked) return;
  if (clicked.dataset.link) mark(clicked);
  if (clicked.dataset.tile) draw(clicked);
  else drawLargest(".marked[data-tile]");
});
drawLargest("[data-tile]");
