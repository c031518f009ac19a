// The board's grid, once for each operand: who reads it, and whom they pass it to. A core is one unit wide.

function coreSquare([x, y], kind, meaning) {
  const title = drawing("title", {}, `core (${x}, ${y}): ${meaning}`);
  return drawing("rect", { x: x + 0.1, y: y + 0.1, width: 0.8, height: 0.8, rx: 0.14, class: kind }, title);
}

const centre = ([x, y]) => `${x + 0.5},${y + 0.5}`;

/** A multicast covers the rectangle around its cores. */
function multicastMarks(members) {
  const [xs, ys] = [members.map(([x]) => x), members.map(([, y]) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - x + 0.88, Math.max(...ys) - y + 0.88];
  return [drawing("rect", { x: x + 0.06, y: y + 0.06, width, height, rx: 0.18, class: "path", "stroke-opacity": 0.8 })];
}

/** An arrow for each hop. One that passes over other cores bends around them. */
function chainMarks(members) {
  return members.slice(1).flatMap(([x, y], hop) => {
    const [fromX, fromY] = members[hop];
    const [dx, dy] = [x - fromX, y - fromY];
    const length = Math.hypot(dx, dy);
    const side = length > 1 ? 0.42 / length : 0;
    const via = [
      [fromX + dy * side, fromY - dx * side],
      [x + dy * side, y - dx * side],
    ];
    const angle = (Math.atan2(dy, dx) * 180) / Math.PI - (side ? -90 : 0);
    return [
      drawing("polyline", { points: [members[hop], ...via, [x, y]].map(centre).join(" "), class: "path" }),
      drawing("path", {
        d: "M0.04,0 l-0.28,-0.16 v0.32z",
        transform: `translate(${centre([x, y])}) rotate(${angle})`,
        class: "tip",
      }),
    ];
  });
}

function groupDrawing(members, { sharing, inPlace }) {
  const squares = members.map((core, place) => {
    if (inPlace) return coreSquare(core, "working", "receives from each shard's holder in turn");
    return place ? coreSquare(core, "working", "receives") : coreSquare(core, "sender", "reads and sends");
  });
  return drawing("g", { class: "group" }, squares, sharing === "chain" ? chainMarks(members) : multicastMarks(members));
}

function operandDrawing(operand, { grid: [width, height], cores }) {
  const place = (core) => [core % width, Math.floor(core / width)];
  const [working, inGroups] = [new Set(cores), new Set(operand.groups.flat())];
  const own = operand.inPlace ? ["working", "holds its shard"] : ["reader", "reads for itself"];
  const alone = Array.from({ length: width * height }, (_, core) => core)
    .filter((core) => !inGroups.has(core))
    .map((core) => coreSquare(place(core), ...(working.has(core) ? own : ["idle", "idle"])));
  const groups = operand.groups.map((members) => groupDrawing(members.map(place), operand));
  const style = `color: var(--${operand.name.toLowerCase()})`;
  return element(
    "div",
    { "data-operand": operand.name },
    element("b", { style }, `${operand.name}: ${operand.sharing}`),
    drawing(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, style, role: "img", "aria-label": operand.story },
      alone,
      groups,
    ),
    element("p", {}, operand.story),
  );
}

function drawCores({ map }) {
  byId("cores-card").hidden = !map;
  if (!map) return;
  byId("cores").replaceChildren(...map.operands.map((operand) => operandDrawing(operand, map)));
  const places = map.schematic
    ? "The workers really sit beside the DRAM banks, not in these places."
    : "Core (0, 0) is at the top left.";
  byId("cores-caption").textContent = `${map.cores.length} of ${map.grid[0] * map.grid[1]} cores compute. ${places}`;
}
