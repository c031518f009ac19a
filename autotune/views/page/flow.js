// The model as a flow of layers: each one's layouts, its moves and the L1 in use, and arrows along its tensors.

const FLOW_STEPS = 12;
const GUTTER_PX = 64;

function flowStep(layer, titles, open) {
  const { layouts, fedBy, moves, l1, l1Share } = layer.flow;
  const sources = fedBy.map((source) => titles.get(source)).filter(Boolean);
  const step = button([], () => open(layer.layer));
  filled(step, {}, [
    element("b", {}, layer.title),
    element("span", { class: "aside" }, element("meter", { value: l1Share, "aria-label": l1 }), " ", l1),
    sources.length ? element("span", { class: "sources" }, `Fed by ${sources.join(", ")}`) : [],
    element("span", {}, layouts),
    moves ? element("span", { class: "moves" }, moves) : [],
  ]);
  return element("li", { "data-layer": layer.layer }, step);
}

/** An arrow leaves the lower half of one step and enters the upper half of another. Longer ones swing out further. */
function flowEdge(from, to) {
  const [start, end] = [from.offsetTop + 0.7 * from.offsetHeight, to.offsetTop + 0.3 * to.offsetHeight];
  const swing = GUTTER_PX - Math.min(80, 20 + Math.abs(end - start) / 6);
  const tip = GUTTER_PX - 7;
  return drawing(
    "g",
    { "data-from": from.dataset.layer, "data-to": to.dataset.layer },
    drawing("path", { d: `M${GUTTER_PX},${start} C${swing},${start} ${swing},${end} ${tip},${end}` }),
    drawing("path", { d: `M${tip},${end - 4} l7,4 l-7,4z`, class: "tip" }),
  );
}

function drawFlowEdges(layers) {
  const steps = new Map([...byId("flow").children].map((step) => [Number(step.dataset.layer), step]));
  const edges = layers
    .filter(({ layer }) => steps.has(layer))
    .flatMap(({ layer, flow }) =>
      flow.fedBy.filter((source) => steps.has(source)).map((source) => flowEdge(steps.get(source), steps.get(layer))),
    );
  byId("flow-edges").replaceChildren(...edges);
}

function drawFlow({ layers, moves }, open) {
  const steps = layers.filter((layer) => layer.flow);
  const titles = new Map(layers.map(({ layer, title }) => [layer, title]));
  const [list, more] = [byId("flow"), byId("more-flow")];
  const extend = () => {
    const added = steps.slice(list.children.length, list.children.length + FLOW_STEPS);
    const items = added.map((layer) => flowStep(layer, titles, open));
    list.append(...items);
    more.hidden = list.children.length === steps.length;
    drawFlowEdges(layers);
    return items;
  };
  byId("flow-card").hidden = steps.length < 2;
  byId("flow-moves").textContent = moves;
  list.replaceChildren();
  extend();
  more.onclick = () => extend()[0].firstChild.focus();
}
