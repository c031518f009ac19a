// The model as a flow of layers: each one's layouts, its moves and the L1 in use.

const FLOW_STEPS = 12;

function flowStep(layer, open) {
  const { layouts, moves, handsOn, l1Bytes, l1Capacity } = layer.flow;
  const used = `L1: ${grouped(l1Bytes / 1024)} of ${grouped(l1Capacity / 1024)} KiB`;
  const button = element(
    "button",
    {},
    element("b", {}, layer.name),
    layouts.map((layout) => element("span", {}, layout)),
    moves ? element("span", { class: "moves" }, moves) : [],
    element("meter", { value: l1Bytes, max: l1Capacity, "aria-label": used }),
    element("span", { class: "aside" }, used),
  );
  button.onclick = () => open(layer.layer);
  return element("li", { class: handsOn ? "hands-on" : null }, button);
}

function drawFlow(layers, open) {
  const steps = layers.filter((layer) => layer.flow);
  const [list, more] = [byId("flow"), byId("more-flow")];
  const extend = () => {
    const added = steps.slice(list.children.length, list.children.length + FLOW_STEPS);
    const items = added.map((layer) => flowStep(layer, open));
    list.append(...items);
    more.hidden = list.children.length === steps.length;
    return items;
  };
  list.replaceChildren();
  extend();
  more.onclick = () => extend()[0].firstChild.focus();
  byId("flow-card").hidden = steps.length < 2;
}
