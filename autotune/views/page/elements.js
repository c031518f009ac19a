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
const timeUnit = (ns) => (Math.abs(ns) >= 1e9 ? ["s", 1e9] : Math.abs(ns) >= 1e6 ? ["ms", 1e6] : ["µs", 1e3]);

/** The time that remains and the time that is saved, as shares of the longest bar. */
function barOf([before, after], longest) {
  const part = (kind, time) => element("i", { class: kind, style: `width: ${(100 * time) / longest}%` });
  return element("td", { class: "bar" }, part("remains", after), part("saved", Math.max(before - after, 0)));
}

function tableOf({ columns, breaks, bars }) {
  const kind = (column) => (column.is_figure ? "figure" : null);
  const titles = columns.map((column) => element("th", { class: kind(column) }, column.title));
  const rows = columns[0].cells.map((_, row) =>
    element(
      "tr",
      { class: breaks.includes(row) ? "break" : null },
      columns.map((column) => element("td", { class: kind(column), title: column.cells[row] }, column.cells[row])),
      bars.length ? barOf(bars[row], Math.max(...bars.flat())) : [],
    ),
  );
  const table = element("table", {}, element("thead", {}, element("tr", {}, titles, bars.length ? element("th", {}) : [])), element("tbody", {}, rows));
  return element("div", { class: "scroll", tabindex: 0 }, table);
}

/** Puts the text of `code` on the clipboard, and says so in `status`. */
async function copy(code, status) {
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    status.textContent = "Copied";
  } catch {
    status.textContent = "This browser does not let the page copy. The code is selected: press Ctrl+C.";
  }
}

const button = (text, onclick) => Object.assign(element("button", {}, text), { onclick });

function entryOf({ title, summary, lines, code, layer }) {
  const [text, status] = [element("pre", {}, code), element("span", { class: "aside", "aria-live": "polite" })];
  const copier = element("p", {}, button("Copy the code", () => copy(text, status)), " ", status);
  return element(
    "article",
    {},
    layer == null ? [] : button("Open", () => openLayer(layer)),
    element("p", {}, element("b", {}, title), " ", summary),
    blockOf({ items: lines }),
    code ? element("details", {}, element("summary", {}, "The code"), text, copier) : [],
  );
}

/** One of the blocks that the terminal and Markdown show too. */
function blockOf(block) {
  if (block.columns) return tableOf(block);
  if (block.summary) return entryOf(block);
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
  const label = block.label ? [element("b", {}, block.label), " "] : [];
  return element(block.style === "heading" ? "h2" : "p", { class: block.style }, label, block.text);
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
  "#6b4f9e",
];

/** The same colour on every page: a known name's place in its list, and grey for any other. */
const colourAmong = (names, name) => PALETTE[names.indexOf(name)] ?? PALETTE[9];
const termColour = (name) => colourAmong(Object.keys(report.terms), name);
const familyColour = (name) => colourAmong(report.families, name);

const key = (shade, text) => element("span", { class: "key" }, element("i", { style: `background: ${shade}` }), text);
