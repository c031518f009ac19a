// The list of layers: filtered, sorted, and only one page of it in the document.

const PAGE_ROWS = 15;

const saving = (ns, layer) => duration(ns) + (layer.may_be_nothing ? "?" : "") + (layer.doubt ? "~" : "");

// A narrow window hides the columns that are most `spare` first.
const LIST_COLUMNS = [
  { title: "#", key: "number", show: String, rising: true, spare: 1 },
  { title: "layer", key: "name", isText: true },
  { title: "MxKxN", key: "flops", show: (_, layer) => layer.shape, spare: 2 },
  { title: "calls", key: "count", show: (count) => grouped(count), spare: 2 },
  { title: "predicted", key: "total_ns", show: (ns, layer) => predicted(ns, layer.extrapolated) },
  { title: "share", key: "time_share", show: percent, spare: 3 },
  {
    title: "baseline",
    key: "baseline_total_ns",
    show: (ns, layer) => predicted(ns, layer.baseline_extrapolated),
    spare: 3,
  },
  { title: "measured", key: "measured_total_ns", show: duration, spare: 1 },
  { title: "saved", key: "saved_ns", show: saving },
  { title: "speed-up", key: "speedup", show: ratio, spare: 1 },
  { title: "speed-up over the first", key: "speedup_over_first", show: ratio, spare: 2 },
  { title: "error", key: "predicted_error", show: errorShare, spare: 2 },
  { title: "family", key: "family", isText: true, spare: 3 },
  { title: "bottleneck", key: "bottleneck", isText: true, spare: 3 },
];

const cellClass = ({ isText, spare }) => `${isText ? "" : "figure"} ${spare ? `spare-${spare}` : ""}`;

class LayerList {
  #layers;
  #shown = [];
  #columns = [];
  #arrangement;
  #start = 0;
  #chosen;
  #open;
  #sort;

  /** `open` takes a layer's number, and `sort` the key of a column. */
  constructor({ open, sort }) {
    [this.#open, this.#sort] = [open, sort];
    byId("previous").onclick = () => this.#turnTo(this.#start - PAGE_ROWS);
    byId("next").onclick = () => this.#turnTo(this.#start + PAGE_ROWS);
    byId("list").tBodies[0].onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const place = this.#start + event.target.closest("tr").sectionRowIndex + step;
      this.#turnTo(place - (place % PAGE_ROWS));
      byId("list").tBodies[0].rows[place - this.#start]?.querySelector("button").focus();
    };
  }

  /** Only what has changed is drawn again, so that the focus stays where it is. `sort` is a key, or -key to fall. */
  show(layers, { filter, sort }, chosen) {
    if (layers !== this.#layers) this.#drawTitles(layers);
    if (layers !== this.#layers || this.#arrangement !== `${sort} ${filter}`) this.#arrange(layers, filter, sort);
    const place = this.#shown.indexOf(chosen);
    if (chosen !== this.#chosen && place >= 0) this.#turnTo(place - (place % PAGE_ROWS));
    this.#chosen = chosen;
    this.#mark();
  }

  #drawTitles(layers) {
    this.#columns = LIST_COLUMNS.filter(({ key }) => layers.some((layer) => layer[key] != null));
    const titles = this.#columns.map((column) => {
      const button = Object.assign(element("button", {}, column.title), { onclick: () => this.#sort(column) });
      return element("th", { class: cellClass(column), "data-key": column.key }, button);
    });
    byId("list").tHead.replaceChildren(element("tr", {}, titles));
  }

  #arrange(layers, filter, sort) {
    [this.#layers, this.#arrangement] = [layers, `${sort} ${filter}`];
    const words = filter.toLowerCase().split(/\s+/);
    const text = (layer) => `${layer.name} ${layer.shape} ${layer.family} ${layer.bottleneck}`.toLowerCase();
    const [key, rising] = [sort.replace(/^-/, ""), !sort.startsWith("-")];
    const collator = new Intl.Collator("en", { numeric: true });
    const order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b) * (rising ? 1 : -1);
    this.#shown = layers
      .filter((layer) => words.every((word) => text(layer).includes(word)))
      .sort((a, b) => (a[key] == null) - (b[key] == null) || order(a[key], b[key]));
    for (const title of byId("list").querySelectorAll("th")) {
      title.ariaSort = title.dataset.key === key ? (rising ? "ascending" : "descending") : null;
    }
    this.#drawPage(0);
  }

  #turnTo(start) {
    if (start !== this.#start && start >= 0 && start < this.#shown.length) this.#drawPage(start);
  }

  #drawPage(start) {
    this.#start = start;
    const [page, count] = [this.#shown.slice(start, start + PAGE_ROWS), this.#shown.length];
    byId("list").tBodies[0].replaceChildren(...page.map((layer) => this.#row(layer)));
    byId("range").textContent = count
      ? `${grouped(start + 1)}–${grouped(start + page.length)} of ${grouped(count)}`
      : "No layer matches";
    byId("previous").ariaDisabled = start === 0;
    byId("next").ariaDisabled = start + PAGE_ROWS >= count;
    this.#mark();
  }

  #mark() {
    for (const row of byId("list").tBodies[0].rows) {
      row.ariaCurrent = this.#shown[this.#start + row.sectionRowIndex] === this.#chosen;
    }
  }

  #row(layer) {
    const hints = { total_ns: `predicted ${interval(layer.low, layer.high)}`, saved_ns: layer.saving };
    const cells = this.#columns.map((column) => {
      const { key, show = String } = column;
      const text = layer[key] == null ? "" : show(layer[key], layer);
      const content = key === "name" ? element("button", {}, text) : text;
      return element("td", { class: cellClass(column), title: hints[key] }, content);
    });
    return Object.assign(element("tr", {}, cells), { onclick: () => this.#open(layer.layer) });
  }
}
