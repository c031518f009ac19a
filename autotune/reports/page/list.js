// The list of layers: filtered, sorted, and only one page of it in the document.

const PAGE_ROWS = 15;

const LIST_COLUMNS = [
  { title: "#", key: "number", show: String, rising: true },
  { title: "layer", key: "name", isText: true },
  { title: "MxKxN", key: "flops", show: (_, layer) => layer.shape },
  { title: "calls", key: "count", show: (count) => grouped(count) },
  { title: "predicted", key: "total_ns", show: (ns, layer) => predicted(ns, layer.extrapolated) },
  { title: "share", key: "time_share", show: percent },
  { title: "baseline", key: "baseline_total_ns", show: (ns, layer) => predicted(ns, layer.baseline_extrapolated) },
  { title: "saved", key: "saved_ns", show: duration },
  { title: "speed-up", key: "speedup", show: ratio },
  { title: "measured", key: "measured_total_ns", show: duration },
  { title: "vs first", key: "time_ratio", show: ratio },
  { title: "family", key: "family", isText: true },
  { title: "bottleneck", key: "bottleneck", isText: true },
];

class LayerList {
  #layers = [];
  #shown = [];
  #columns = [];
  #sort = { key: "total_ns", rising: false };
  #start = 0;
  #chosen;
  #open;

  constructor(open) {
    this.#open = open;
    byId("filter").oninput = () => this.#arrange();
    byId("previous").onclick = () => this.#drawPage(this.#start - PAGE_ROWS);
    byId("next").onclick = () => this.#drawPage(this.#start + PAGE_ROWS);
  }

  show(layers) {
    this.#layers = layers;
    this.#columns = LIST_COLUMNS.filter(({ key }) => layers.some((layer) => layer[key] != null));
    const titles = this.#columns.map((column) => {
      const button = Object.assign(element("button", {}, column.title), { onclick: () => this.#sortBy(column) });
      return element("th", { class: column.isText ? null : "figure", "data-key": column.key }, button);
    });
    byId("list").tHead.replaceChildren(element("tr", {}, titles));
    this.#arrange();
  }

  /** Mark a layer, and turn to its page if the filter lets it through. */
  mark(layer) {
    this.#chosen = layer;
    const place = this.#shown.indexOf(layer);
    this.#drawPage(place < 0 ? this.#start : place - (place % PAGE_ROWS));
  }

  #sortBy({ key, isText, rising }) {
    this.#sort = { key, rising: key === this.#sort.key ? !this.#sort.rising : Boolean(isText || rising) };
    this.#arrange();
  }

  #arrange() {
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    const text = (layer) => `${layer.name} ${layer.shape} ${layer.family} ${layer.bottleneck}`.toLowerCase();
    const { key, rising } = this.#sort;
    const collator = new Intl.Collator("en", { numeric: true });
    const order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b) * (rising ? 1 : -1);
    this.#shown = this.#layers
      .filter((layer) => words.every((word) => text(layer).includes(word)))
      .sort((a, b) => (a[key] == null) - (b[key] == null) || order(a[key], b[key]));
    for (const title of byId("list").querySelectorAll("th")) {
      title.ariaSort = title.dataset.key === key ? (rising ? "ascending" : "descending") : null;
    }
    this.#drawPage(0);
  }

  #drawPage(start) {
    this.#start = start;
    const [page, count] = [this.#shown.slice(start, start + PAGE_ROWS), this.#shown.length];
    byId("list").tBodies[0].replaceChildren(...page.map((layer) => this.#row(layer)));
    byId("range").textContent = count
      ? `${grouped(start + 1)}–${grouped(start + page.length)} of ${grouped(count)}`
      : "No layer matches";
    byId("previous").disabled = start === 0;
    byId("next").disabled = start + PAGE_ROWS >= count;
  }

  #row(layer) {
    const hints = { name: layer.name, total_ns: `predicted ${interval(layer.low, layer.high)}` };
    const cells = this.#columns.map(({ key, isText, show = String }) =>
      element(
        "td",
        { class: isText ? null : "figure", title: hints[key] },
        layer[key] == null ? "" : show(layer[key], layer),
      ),
    );
    return Object.assign(element("tr", { tabindex: 0, "aria-current": layer === this.#chosen }, cells), {
      onclick: () => this.#open(layer.layer),
      onkeydown: (event) => event.key === "Enter" && this.#open(layer.layer),
    });
  }
}
