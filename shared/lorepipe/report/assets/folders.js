// A treemap of one folder: each tile's area is its number of decisions.

const TILE_AREA = 7000; // Square pixels for each tile, on average.
const SMALLEST_SHARE = 0.02;
const [LETTER_WIDTH, ROW_HEIGHT, TILE_PADDING] = [8, 18, 10]; // Pixels.
const SHORT_NAME = 14;
const MAX_PLACES = 1000;

/** What is directly in `folder`, with the number of records on each. Folders end in a slash. */
function placesIn(folder, shown) {
  const start = folder ? folder.length + 1 : 0;
  const placeOf = new Map();
  for (const path of data.paths) {
    if (path === folder || !isWithin(path, folder)) continue;
    placeOf.set(path, path.slice(start, path.indexOf("/", start) + 1 || undefined));
  }
  // A scope may name a folder without its slash.
  const names = new Set(placeOf.values());
  for (const [path, name] of placeOf) if (names.has(`${name}/`)) placeOf.set(path, `${name}/`);
  return tally(shown, ({ paths }) => new Set(paths.map((path) => placeOf.get(path)).filter(Boolean)));
}

/** The places that fit and can be read, largest first. Folders get their room before files. */
function worthTiles(places, room) {
  const isFolder = ([name]) => name.endsWith("/");
  const chosen = places.toSorted((a, b) => isFolder(b) - isFolder(a)).slice(0, room);
  const total = chosen.reduce((sum, [, count]) => sum + count, 0);
  return chosen.filter(([, count]) => count >= SMALLEST_SHARE * total).sort((a, b) => b[1] - a[1]);
}

/** Boxes for `weights`, largest first, by halving the weight across the longer side. */
function boxesFor(weights, box) {
  if (weights.length <= 1) return weights.map(() => box);
  const total = weights.reduce((sum, weight) => sum + weight);
  let [cut, taken] = [1, weights[0]];
  while (cut < weights.length - 1 && taken + weights[cut] / 2 < total / 2) taken += weights[cut++];
  const [edge, size] = box.width > 1.8 * box.height ? ["left", "width"] : ["top", "height"];
  const share = (box[size] * taken) / total;
  return [
    ...boxesFor(weights.slice(0, cut), { ...box, [size]: share }),
    ...boxesFor(weights.slice(cut), { ...box, [edge]: box[edge] + share, [size]: box[size] - share }),
  ];
}

/** An estimate, which lets a long name wrap once, and keeps a short one whole. */
function labelFits([name, count], { width, height }) {
  const rowsFor = (text) => Math.ceil((text.length * LETTER_WIDTH) / Math.max(width - TILE_PADDING, 1));
  const rows = rowsFor(`${name}  ${count}`) === 1 ? 1 : rowsFor(name) + 1;
  return rows <= (name.length > SHORT_NAME ? 3 : 2) && rows * ROW_HEIGHT <= height - TILE_PADDING / 2;
}

function drawFolders(shown, { path }) {
  const map = byId("map");
  const hadFocus = map.contains(document.activeElement) || byId("crumbs").contains(document.activeElement);
  // A record on the whole folder holds for every tile, and would make them all alike in size.
  const narrower = shown.filter(({ paths }) => !paths.some((covered) => isWithin(path, covered)));
  const wide = shown.length - narrower.length;
  const places = [...placesIn(path, narrower)];
  const pathOf = (name) => (path ? `${path}/` : "") + name.replace(/\/$/, "");
  const frame = { left: 0, top: 0, width: map.clientWidth || 1, height: map.clientHeight || 1 };
  const tiles = worthTiles(places, Math.ceil((frame.width * frame.height) / TILE_AREA));
  const layOut = () => boxesFor(tiles.map(([, count]) => count), frame);
  // The smallest go to the menu until every label fits.
  while (tiles.length > 1 && !layOut().every((box, index) => labelFits(tiles[index], box))) tiles.pop();
  const boxes = layOut();
  const drawn = tiles.map(([name, count], index) => {
    const kind = name.endsWith("/") ? "tile folder" : "tile";
    const tile = button(kind, () => go({ path: pathOf(name) }), span("name", name), span("", figure(count)));
    tile.title = tile.ariaLabel = `${name}: ${counted(count + wide, "decision")}`;
    tile.style.setProperty("--heat", count / tiles[0][1]);
    for (const [side, whole] of Object.entries({ left: "width", width: "width", top: "height", height: "height" })) {
      tile.style[side] = `${(100 * boxes[index][side]) / frame[whole]}%`;
    }
    return tile;
  });
  const nothing = wide ? `${counted(wide, "decision")} on ${path || "the whole repository"}` : "No paths to show.";
  fill(map, drawn.length ? drawn : span("quiet nothing", nothing));
  fill(byId("wide"), drawn.length && wide && `+${figure(wide)} on all of it`);
  drawCrumbs(path);
  drawRest(places.filter((place) => !tiles.includes(place)), pathOf);
  if (hadFocus) (drawn[0] ?? byId("crumbs").lastChild).focus();
}

function drawCrumbs(path) {
  const names = path ? path.split("/") : [];
  const crumbs = names.map((name, i) => [" / ", link("", { path: names.slice(0, i + 1).join("/") }, name)]);
  fill(byId("crumbs"), link("", { path: "" }, "all"), crumbs);
}

/** Places too small for a tile. */
function drawRest(places, pathOf) {
  const options = places.slice(0, MAX_PLACES).map(([name, n]) => new Option(`${name} (${figure(n)})`, pathOf(name)));
  fill(byId("places"), new Option(`${figure(places.length)} more`, ""), options);
  byId("places").hidden = !places.length;
}

byId("places").onchange = ({ target }) => go({ path: target.value });
