// Unpack the data, and keep the page's parts in step with the chosen model and layer.

async function unpack() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const report = await unpack();
const list = new LayerList(openLayer);
let model;

function openLayer(number) {
  showLayer(model.layers.find((layer) => layer.layer === number));
  byId("detail").scrollIntoView();
}

function figure(label, value, aside, kind = "") {
  const parts = [label, element("strong", {}, value), element("span", { class: "aside" }, aside)];
  return element("div", { class: `card ${kind}` }, parts);
}

function showFigures({ total, baseline }) {
  const range = interval(total.predicted_low_ns, total.predicted_high_ns);
  const figures = [figure("Predicted, tuned", predicted(total.predicted_ns, total.extrapolated), range)];
  if (total.speedup && total.baseline_extrapolated != null) {
    const saving = `saves ${duration(total.saved_ns)}`;
    figures.push(
      figure("Predicted, baseline", predicted(total.baseline_ns, total.baseline_extrapolated), baseline),
      figure("Predicted speed-up", ratio(total.speedup), saving, total.saved_ns > 0 ? "saving" : ""),
    );
  }
  if (total.measured_ns != null) {
    const part = `${grouped(total.layers_measured)} of ${counted(total.layers, "layer")}`;
    figures.push(figure("Measured, before tuning", duration(total.measured_ns), part));
  }
  figures.push(figure("Matmuls", counted(total.layers, "layer"), `${counted(total.calls, "call")} on ${total.device}`));
  byId("figures").replaceChildren(...figures);
}

function showTerms({ terms }) {
  const shown = terms.filter(([, share]) => share >= 0.001);
  const paint = (name) => `background: ${termColour(name)}`;
  const strip = shown.map(([name, share]) =>
    element("span", { style: `flex: ${1000 * share}; ${paint(name)}`, title: name }),
  );
  const keys = shown.map(([name, share]) => [
    element("span", { class: "key" }, element("i", { style: paint(name) }), `${name} ${percent(share)}`),
    " ",
  ]);
  byId("terms").replaceChildren(element("div", { class: "strip" }, strip), element("p", { class: "aside" }, keys));
}

function showModel(place, chosen) {
  model = report.models[place];
  byId("models").value = place;
  for (const layer of model.layers) {
    layer.detail = report.workloads[layer.workload];
    const [{ low, high, flops }] = layer.detail.configs;
    Object.assign(layer, { low: low * layer.count, high: high * layer.count, flops });
  }
  showFigures(model);
  showBlocks("profile", model.profile);
  showTerms(model);
  drawSavings(model.layers, openLayer);
  list.show(model.layers);
  byId("layers").hidden = model.layers.length === 1;
  showLayer(chosen ?? model.layers.reduce((longest, layer) => (layer.total_ns > longest.total_ns ? layer : longest)));
}

function showLayer(layer) {
  const { detail } = layer;
  const pick = (place) => drawCores(detail.configs[(byId("configs").value = place)]);
  list.mark(layer);
  byId("detail-kicker").textContent = `Workload #${layer.number} · ${model.name} · one call`;
  byId("detail-name").textContent = layer.name;
  byId("detail-description").textContent = detail.description;
  byId("cfg-line").textContent = detail.cfgLine;
  byId("configs").replaceChildren(...detail.configs.map((config, place) => new Option(config.label, place)));
  byId("configs").onchange = (event) => pick(event.target.value);
  showBlocks("side-by-side", detail.blocks);
  pick(0);
  drawRoofline(model.layers, layer, openLayer);
  drawCycles(detail, pick);
  drawFront(detail);
  drawSearch(detail);
}

function start() {
  const main = document.querySelector("main");
  main.hidden = false;
  showBlocks(
    "notes",
    report.notes.map((text) => ({ style: "note", text })),
  );
  showBlocks("alternatives", report.alternatives);
  showBlocks("left-out", report.leftOut);
  byId("stamps").textContent = report.stamps.join(" · ");
  byId("models").replaceChildren(...report.models.map(({ name }, place) => new Option(name, place)));
  byId("models").onchange = (event) => showModel(event.target.value);
  byId("model-choice").hidden = report.models.length === 1;
  byId("model").hidden = byId("detail").hidden = report.models.length === 0;
  // The first run's models come first, and the chosen layer is one of theirs.
  const isChosen = (layer) => layer.layer === report.chosen;
  const place = Math.max(
    report.models.findIndex(({ layers }) => layers.some(isChosen)),
    0,
  );
  if (report.models.length) showModel(place, report.models[place].layers.find(isChosen));
  if (report.chosen != null) byId("detail").scrollIntoView();
  main.dataset.ready = "";
}

start();
