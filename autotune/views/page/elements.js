// Elements and figures. Strings only ever become text nodes, so no name can be markup.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(2));
  return node;
}

const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const drawing = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const grouped = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const ratio = (value) => `${grouped(value, 2)}x`;
const percent = (share) => `${grouped(100 * share, share < 0.1 ? 1 : 0)}%`;
const timeUnit = (ns) => (Math.abs(ns) >= 1e9 ? ["s", 1e9] : Math.abs(ns) >= 1e6 ? ["ms", 1e6] : ["µs", 1e3]);

function duration(ns) {
  const [unit, size] = timeUnit(ns);
  const wholeDigits = String(Math.trunc(Math.abs(ns / size))).length;
  return `${grouped(ns / size, Math.max(0, 4 - wholeDigits))} ${unit}`;
}

const predicted = (ns, extrapolated) => duration(ns) + (extrapolated ? "*" : "");
const errorShare = (error) => `${grouped(100 * error, error >= 0.1 ? 0 : error >= 0.01 ? 1 : 2)}%`;
const interval = (low, high) => `${duration(low)} to ${duration(high)}`;

function tableOf({ columns, breaks }) {
  const kind = (column) => (column.is_figure ? "figure" : null);
  const titles = columns.map((column) => element("th", { class: kind(column) }, column.title));
  const rows = columns[0].cells.map((_, row) =>
    element(
      "tr",
      { class: breaks.includes(row) ? "break" : null },
      columns.map((column) => element("td", { class: kind(column), title: column.cells[row] }, column.cells[row])),
    ),
  );
  const table = element("table", {}, element("thead", {}, element("tr", {}, titles)), element("tbody", {}, rows));
  return element("div", { class: "scroll", tabindex: 0 }, table);
}

/** One of the blocks that the terminal and Markdown show too. */
function blockOf(block) {
  if (block.columns) return tableOf(block);
  if (block.items) {
    const said = (lines) =>
      element(
        "dd",
        {},
        lines.map((line) => element("div", {}, line)),
      );
    return element(
      "dl",
      {},
      block.items.map(([subject, ...lines]) => [element("dt", {}, subject), said(lines)]),
    );
  }
  return element(block.style === "heading" ? "h2" : "p", { class: block.style }, block.text);
}

const showBlocks = (id, blocks) => byId(id).replaceChildren(...blocks.map(blockOf));

const PALETTE = [
  "#4c78c9",
  "#ef9a3c",
  "#3fa883",
  "#d9605a",
  "#9a77d1",
  "#56b4d3",
  "#c9b23c",
  "#d77fb4",
  "#94705b",
  "#8793a5",
  "#7fb84a",
  "#2f4f8f",
  "#a8431f",
  "#1f6f6b",
  "#e8c9a0",
];

/** The same colour on every page: a known name's place in its list, and grey for any other. */
const colourAmong = (names, name) => PALETTE[names.indexOf(name)] ?? PALETTE[9];
const termColour = (name) => colourAmong(Object.keys(report.terms), name);
const familyColour = (name) => colourAmong(report.families, name);

const key = (shade, text) => element("span", { class: "key" }, element("i", { style: `background: ${shade}` }), text);
