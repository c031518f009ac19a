// Unpack the data, and draw what the address asks for. Every choice goes through the address, so it can be sent on.

async function unpack() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const report = await unpack();
const list = new LayerList({ open: openLayer, sort: sortBy, turn: (page) => go({ page }, { replace: true }) });
const CHANGES_AT_ONCE = 6;
const REDRAW_DELAY_MS = 150;
let shown = {}; // the model, the layer and the config that are drawn

function address() {
  const opening = { model: report.opening.model, layer: report.opening.layer, filter: "", sort: "-saved_ns" };
  return { ...opening, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/** Typing, sorting and turning the list replace the last entry of the history, and all else adds one. */
function go(changes, { replace = false } = {}) {
  const entries = Object.entries({ ...address(), ...changes }).filter(([, value]) => value != null && value !== "");
  history[replace ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(entries)}`);
  draw();
}

function openLayer(layer) {
  go({ layer, config: null, page: list.pageOf(layer) });
  byId("detail").scrollIntoView();
  byId("detail-name").focus({ preventScroll: true });
}

function returnToList() {
  byId("layers").scrollIntoView();
  (byId("list").querySelector("[aria-current=true] button") ?? byId("filter")).focus({ preventScroll: true });
}

function sortBy({ key, isText }) {
  const [first, second] = isText || key === "number" ? [key, `-${key}`] : [`-${key}`, key];
  go({ sort: address().sort === first ? second : first, page: 1 }, { replace: true });
}

/** The open layer is followed into the other model, if that has it. */
function chooseModel(place) {
  const { layers, firstLayer } = report.models[place];
  const { match, title } = shown.layer ?? {};
  const same = layers.find((each) => match != null && each.match === match) ?? layers.find((each) => each.title === title);
  go({ model: place, layer: same?.layer ?? firstLayer, config: null, page: null });
}

/** The place of the config that a layer will run: the winner or, if the layer is left alone, the one that it has. */
function ownConfig({ changed, detail, baseline_ns }) {
  const isOwn = ({ ns, roles }) => Math.abs(ns - baseline_ns) <= 1 && roles.some((role) => report.baselines.includes(role));
  return changed ? 0 : Math.max(0, detail.configs.findIndex(isOwn));
}

/** What the address asks for. An address may be mistyped, or of another report: then no other layer opens. */
function chosenBy(asked) {
  const model = report.models[Number(asked.model)];
  const layer = model?.layers.find((each) => String(each.layer) === String(asked.layer ?? model.firstLayer));
  const config = layer?.detail.configs[Number(asked.config ?? ownConfig(layer))];
  const missing = Object.entries({ model, layer, config }).find(([, found]) => !found)?.[0];
  return { model: model ?? report.models[0], layer: config && layer, config, missing };
}

function draw() {
  const asked = address();
  const { model, layer, config, missing } = chosenBy(asked);
  byId("missing").hidden = !missing;
  byId("missing").textContent = `This report has no ${missing} ${asked[missing]}. Choose a layer below.`;
  if (missing === "model") history.replaceState(null, "", "#model=0");
  byId("detail").hidden = !layer;
  if (model !== shown.model) showModel(model);
  if (model !== shown.model || layer !== shown.layer) drawRoofline(model.layers, layer, openLayer);
  if (layer && layer !== shown.layer) showLayer(model, layer);
  if (config && config !== shown.config) showConfig(layer.detail, config);
  if (byId("filter").value !== asked.filter) byId("filter").value = asked.filter;
  list.show(model.layers, asked, layer);
  shown = { model, layer, config };
}

/** Drawings take their colours and their room from the page, so they are drawn again when those change. */
function redrawCharts() {
  drawSavings(shown.model.layers, openLayer);
  drawRoofline(shown.model.layers, shown.layer, openLayer);
  drawFlowEdges(shown.model.layers);
  if (!shown.layer) return;
  drawSearch(shown.layer.detail);
  drawConfigCharts(shown.layer.detail, shown.config);
}

function showModel(model) {
  byId("models").value = report.models.indexOf(model);
  byId("legend").textContent = model.legend;
  showBlocks("headline", model.headline);
  showChanges(model.changes, CHANGES_AT_ONCE);
  const text = model.ops[0]?.columns ? "Time by kind of op" : "The ops that are not tuned";
  showBlocks("ops", model.ops.length ? [{ style: "heading", text }, ...model.ops] : []);
  showBlocks("notes", [...model.risks, ...report.notes]);
  showTerms(model);
  drawSavings(model.layers, openLayer);
  drawFlow(model, openLayer);
}

/** The change list up to its first `count` changes. A last one or two are not worth a button. */
function showChanges(blocks, count) {
  const cards = blocks.filter((block) => block.summary);
  const end = cards.length > count + 2 ? blocks.indexOf(cards[count - 1]) + 1 : blocks.length;
  showBlocks("changes", blocks.slice(0, end));
  byId("changes-card").hidden = blocks.length === 0;
  byId("more-changes").hidden = end === blocks.length;
  byId("more-changes").textContent = `Show more of the ${grouped(cards.length)}`;
  byId("more-changes").onclick = () => {
    showChanges(blocks, 4 * count);
    byId("changes").querySelectorAll("article")[count].querySelector("button, summary")?.focus();
  };
}

function showTerms({ terms }) {
  const strip = terms.map(([name, share]) =>
    element("span", { style: `flex: ${1000 * share}; background: ${termColour(name)}`, title: report.terms[name] }),
  );
  const keys = terms.map(([name, , label]) => key(termColour(name), label));
  byId("terms").replaceChildren(element("div", { class: "strip" }, strip), element("p", { class: "aside" }, keys));
}

function showLayer(model, layer) {
  const { detail } = layer;
  byId("detail-kicker").textContent = `Workload #${layer.number} · ${model.name}`;
  byId("detail-name").textContent = layer.title;
  byId("detail-description").textContent = detail.description;
  byId("configs").replaceChildren(...detail.configs.map((config, place) => new Option(`${config.label}: ${config.summary}`, place)));
  showBlocks("layer-facts", [...(layer.changed ? detail.answer : []), ...layer.blocks]);
  showBlocks("knobs", detail.knobs);
  showBlocks("side-by-side", detail.blocks);
  drawSearch(detail);
}

function showConfig(detail, config) {
  byId("configs").value = detail.configs.indexOf(config);
  byId("call").textContent = config.call;
  byId("call").hidden = byId("copy").hidden = !config.call;
  byId("other-forms").hidden = !config.command;
  byId("command").textContent = config.command;
  byId("cfg-line").textContent = config.cfgLine;
  byId("copied").textContent = "";
  showBlocks("facts", [{ items: config.facts }]);
  drawCores(config);
  drawConfigCharts(detail, config);
}

function drawConfigCharts(detail, config) {
  const pick = (place) => {
    go({ config: place });
    byId("call-card").scrollIntoView({ block: "nearest" });
    byId("configs").focus({ preventScroll: true });
  };
  drawCycles(detail, config, pick);
  drawFronts(detail, config, pick);
}

function listen() {
  let timer;
  byId("models").onchange = (event) => chooseModel(event.target.value);
  byId("configs").onchange = (event) => go({ config: event.target.value });
  byId("filter").oninput = (event) => go({ filter: event.target.value, page: 1 }, { replace: true });
  byId("copy").onclick = () => copy(byId("call"), byId("copied"));
  byId("to-list").onclick = returnToList;
  addEventListener("popstate", draw);
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(redrawCharts, REDRAW_DELAY_MS);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawCharts);
}

function start() {
  const main = document.querySelector("main");
  main.hidden = false;
  for (const layer of report.models.flatMap(({ layers }) => layers)) layer.detail = report.workloads[layer.workload];
  showBlocks("notes", report.notes);
  showBlocks("alternatives", report.alternatives);
  showBlocks("left-out", report.leftOut);
  byId("stamps").textContent = report.stamps.join(" · ");
  byId("models").replaceChildren(...report.models.map(({ name }, place) => new Option(name, place)));
  byId("model-choice").hidden = report.models.length < 2;
  byId("model").hidden = byId("detail").hidden = byId("changes-card").hidden = report.models.length === 0;
  if (report.models.length) {
    listen();
    draw();
    if (address().layer != null) byId("detail").scrollIntoView();
  }
  main.dataset.ready = "";
}

start();
