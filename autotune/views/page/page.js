// Unpack the data, and draw what the address asks for. Every choice goes through the address, so it can be sent on.

async function unpack() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const report = await unpack();
const list = new LayerList({ open: openLayer, sort: sortBy });
const REDRAW_DELAY_MS = 150;
let shown = {}; // the model, the layer and the config that are drawn

function address() {
  const opening = { model: report.opening.model, layer: report.opening.layer, filter: "", sort: "-saved_ns" };
  return { ...opening, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/** Typing and sorting replace the last entry of the history, and all else adds one. */
function go(changes, { replace = false } = {}) {
  const entries = Object.entries({ ...address(), ...changes }).filter(([, value]) => value != null && value !== "");
  history[replace ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(entries)}`);
  draw();
}

function openLayer(layer) {
  go({ layer, config: null });
  byId("detail").scrollIntoView();
}

function sortBy({ key, isText, rising }) {
  const [first, second] = isText || rising ? [key, `-${key}`] : [`-${key}`, key];
  go({ sort: address().sort === first ? second : first }, { replace: true });
}

/** The open layer is followed into the other model, if that has it. */
function chooseModel(place) {
  const { layers } = report.models[place];
  const { match, name } = shown.layer;
  const same = layers.find((each) => match != null && each.match === match) ?? layers.find((each) => each.name === name);
  go({ model: place, layer: same?.layer ?? "none", config: null });
}

function draw() {
  const asked = address();
  const model = report.models[Number(asked.model)] ?? report.models[0];
  const first = model.layers.find((each) => each.layer === model.firstLayer);
  const layer = model.layers.find((each) => String(each.layer) === String(asked.layer)) ?? first;
  const config = layer.detail.configs[Number(asked.config)] ?? layer.detail.configs[0];
  if (model !== shown.model) showModel(model);
  if (layer !== shown.layer) showLayer(model, layer);
  if (config !== shown.config) showConfig(layer.detail, config);
  if (byId("filter").value !== asked.filter) byId("filter").value = asked.filter;
  list.show(model.layers, asked, layer);
  shown = { model, layer, config };
}

/** Charts take their colours and their labels' room from the page, so they are drawn again when those change. */
function redrawCharts() {
  drawSavings(shown.model.layers, openLayer);
  drawRoofline(shown.model.layers, shown.layer, openLayer);
  drawSearch(shown.layer.detail);
  drawConfigCharts(shown.layer.detail, shown.config);
}

function showModel(model) {
  const cards = model.figures.map(([label, value, aside, kind]) =>
    element("div", { class: `card ${kind}` }, label, element("strong", {}, value), element("span", { class: "aside" }, aside)),
  );
  const button = element("button", {}, "Show the call to change first");
  button.onclick = () => {
    openLayer(model.firstLayer);
    byId("copy").focus({ preventScroll: true });
  };
  byId("models").value = report.models.indexOf(model);
  byId("answers").replaceChildren(...model.answers.map(blockOf), button);
  byId("figures").replaceChildren(...cards);
  byId("layers").hidden = model.layers.length === 1;
  showBlocks("profile", model.profile);
  showTerms(model);
  drawSavings(model.layers, openLayer);
  drawFlow(model.layers, openLayer);
}

function showTerms({ terms }) {
  const large = terms.filter(([, share]) => share >= 0.001);
  const strip = large.map(([name, share]) =>
    element("span", { style: `flex: ${1000 * share}; background: ${termColour(name)}`, title: report.terms[name] }),
  );
  const keys = large.map(([name, share]) => key(termColour(name), `${name} ${percent(share)}`));
  byId("terms").replaceChildren(element("div", { class: "strip" }, strip), element("p", { class: "aside" }, keys));
}

function showLayer(model, layer) {
  const { detail } = layer;
  byId("detail-kicker").textContent = `Workload #${layer.number} · ${model.name} · one call`;
  byId("detail-name").textContent = layer.name;
  byId("detail-description").textContent = detail.description;
  byId("configs").replaceChildren(...detail.configs.map((config, place) => new Option(config.label, place)));
  showBlocks("layer-notes", layer.notes);
  showBlocks("side-by-side", detail.blocks);
  drawRoofline(model.layers, layer, openLayer);
  drawSearch(detail);
}

function showConfig(detail, config) {
  byId("configs").value = detail.configs.indexOf(config);
  byId("call").textContent = config.call;
  byId("cfg-line").textContent = config.cfgLine;
  byId("copied").textContent = "";
  showBlocks("facts", [{ items: config.facts }]);
  drawCores(config);
  drawConfigCharts(detail, config);
}

function drawConfigCharts(detail, config) {
  const pick = (place) => go({ config: place });
  drawCycles(detail, config, pick);
  drawFronts(detail, config, pick);
}

async function copyCall() {
  getSelection().selectAllChildren(byId("call"));
  try {
    await navigator.clipboard.writeText(shown.config.call);
    byId("copied").textContent = "Copied";
  } catch {
    byId("copied").textContent = "This browser does not let the page copy. The call is selected: press Ctrl+C.";
  }
}

function listen() {
  let timer;
  byId("models").onchange = (event) => chooseModel(event.target.value);
  byId("configs").onchange = (event) => go({ config: event.target.value });
  byId("filter").oninput = (event) => go({ filter: event.target.value }, { replace: true });
  byId("copy").onclick = copyCall;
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
  for (const layer of report.models.flatMap(({ layers }) => layers)) {
    layer.detail = report.workloads[layer.workload];
    layer.flops = layer.detail.configs[0].flops;
  }
  showBlocks("notes", report.notes);
  showBlocks("alternatives", report.alternatives);
  showBlocks("left-out", report.leftOut);
  byId("stamps").textContent = report.stamps.join(" · ");
  byId("models").replaceChildren(...report.models.map(({ name }, place) => new Option(name, place)));
  byId("model-choice").hidden = report.models.length < 2;
  byId("model").hidden = byId("detail").hidden = report.models.length === 0;
  if (report.models.length) {
    listen();
    draw();
    if (address().layer != null && address().layer !== "none") byId("detail").scrollIntoView();
  }
  main.dataset.ready = "";
}

start();
