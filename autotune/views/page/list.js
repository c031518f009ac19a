// The list of layers: filtered, sorted, and only one page of it in the document.

const PAGE_ROWS = 15;

const cellClass = ({ isText }) => (isText ? null : "figure");

class LayerList {
  #layers;
  #shown = [];
  #columns = [];
  #arrangement;
  #start = 0;
  #actions;

  /** `open` takes a layer's number, `sort` a column, and `turn` the number of a page, from 1. */
  constructor(actions) {
    this.#actions = actions;
    byId("previous").onclick = () => this.#turnTo(this.#start - PAGE_ROWS);
    byId("next").onclick = () => this.#turnTo(this.#start + PAGE_ROWS);
    byId("list").tBodies[0].onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const place = this.#start + event.target.closest("tr").sectionRowIndex + step;
      this.#turnTo(place);
      byId("list").tBodies[0].rows[place - this.#start]?.querySelector("button").focus();
    };
  }

  /** Only what has changed is drawn again, so that the focus stays where it is. `sort` is a key, or -key to fall. */
  show(layers, { filter, sort, page }, chosen) {
    const isNew = layers !== this.#layers || this.#arrangement !== `${sort} ${filter}`;
    if (layers !== this.#layers) this.#drawTitles(layers);
    if (isNew) this.#arrange(layers, filter, sort);
    const asked = (Number.parseInt(page ?? this.pageOf(chosen?.layer)) - 1) * PAGE_ROWS;
    const start = asked >= 0 && asked < this.#shown.length ? asked : 0;
    if (isNew || start !== this.#start) this.#drawPage(start);
    if (isNew) this.#revealSortedColumn();
    for (const row of byId("list").tBodies[0].rows) {
      row.ariaCurrent = this.#shown[this.#start + row.sectionRowIndex] === chosen;
    }
  }

  /** The page that has a layer or, if the filter hides it, the page that is shown. */
  pageOf(number) {
    const place = this.#shown.findIndex(({ layer }) => layer === number);
    return 1 + Math.floor((place < 0 ? this.#start : place) / PAGE_ROWS);
  }

  #drawTitles(layers) {
    this.#columns = report.columns.filter(({ title }) => layers.some(({ cells }) => cells[title]));
    const titles = this.#columns.map((column) => {
      const sorter = button(column.title, () => this.#actions.sort(column));
      return element("th", { class: cellClass(column), "data-key": column.key }, sorter);
    });
    byId("list").tHead.replaceChildren(element("tr", {}, titles));
  }

  #arrange(layers, filter, sort) {
    [this.#layers, this.#arrangement] = [layers, `${sort} ${filter}`];
    const words = filter.toLowerCase().split(/\s+/);
    const text = (layer) => `${layer.title} ${layer.shape} ${layer.family} ${layer.bottleneck}`.toLowerCase();
    const [key, rising] = [sort.replace(/^-/, ""), !sort.startsWith("-")];
    const collator = new Intl.Collator("en", { numeric: true });
    const order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b) * (rising ? 1 : -1);
    this.#shown = layers
      .filter((layer) => words.every((word) => text(layer).includes(word)))
      .sort((a, b) => (a[key] == null) - (b[key] == null) || order(a[key], b[key]));
    for (const title of byId("list").querySelectorAll("th")) {
      title.ariaSort = title.dataset.key === key ? (rising ? "ascending" : "descending") : null;
    }
  }

  #revealSortedColumn() {
    const [frame, sorted] = [byId("list-scroll"), byId("list").querySelector("th[aria-sort]")];
    if (sorted) frame.scrollLeft += Math.max(0, sorted.getBoundingClientRect().right - frame.getBoundingClientRect().right);
  }

  #turnTo(place) {
    if (place >= 0 && place < this.#shown.length) this.#actions.turn(1 + Math.floor(place / PAGE_ROWS));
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
  }

  #row(layer) {
    const cells = this.#columns.map((column) => {
      const text = layer.cells[column.title];
      return element("td", { class: cellClass(column) }, column.key === "title" ? element("button", {}, text) : text);
    });
    return Object.assign(element("tr", {}, cells), { onclick: () => this.#actions.open(layer.layer) });
  }
}
