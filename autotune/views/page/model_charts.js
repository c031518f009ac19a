// The charts of a whole model.

const BARS = 12;

const layerLines = ({ title, shape, cells }) => [
  `#${cells["#"]} ${title}`,
  `${shape}, calls: ${cells.calls}`,
  `${cells.before} -> ${cells.after}`,
];

function drawSavings(layers, open) {
  const ranked = layers.toSorted((a, b) => b.saved_ns - a.saved_ns || b.after_total_ns - a.after_total_ns).slice(0, BARS);
  const [unit, size] = timeUnit(largest(ranked.map((layer) => layer.before_total_ns)));
  const bars = (name, shade, length) => ({
    type: "bar",
    orientation: "h",
    legend: ranked.some((layer) => length(layer) > 0) && name,
    x: ranked.map((layer) => length(layer) / size),
    y: ranked.map((_, row) => row),
    marker: { color: colour(shade) },
    customdata: ranked.map((layer) => layer.layer),
    hovertext: ranked.map((layer) => lines(...layerLines(layer), `saved: ${layer.cells.saved}`)),
  });
  const traces = [
    bars("after", "tuned", (layer) => layer.after_total_ns + Math.min(layer.saved_ns, 0)),
    bars("saved", "saving", (layer) => Math.max(layer.saved_ns, 0)),
    bars("lost", "lost", (layer) => Math.max(-layer.saved_ns, 0)),
  ];
  const y = rowsAxis(
    "savings",
    ranked.map((layer) => layer.title),
    4,
  );
  plot(
    "savings",
    traces,
    { barmode: "stack", bargap: 0.3, x: titled(`all calls, ${unit}`), y },
    open,
  );
  const some = layers.length > BARS ? `The ${BARS} greatest savings of ${grouped(layers.length)} layers. ` : "";
  byId("savings-caption").textContent = `${some}Click a bar to open its layer.`;
}

function drawRoofline(everyLayer, openedLayer, open) {
  const layers = everyLayer.filter((layer) => layer.detail.configs[0].flops); // attention's traffic is not stored
  const chosen = layers.includes(openedLayer) ? openedLayer : null;
  byId("roofline-card").hidden = layers.length === 0;
  if (layers.length === 0) return;
  const winners = layers.map((layer) => layer.detail.configs[0]);
  const baselines = (chosen?.detail.configs ?? []).filter((config) => config.isBaseline);
  const roofs = new Map(layers.map(({ detail }) => [detail.roof.name, detail.roof]));
  const known = [...winners, ...baselines]
    .filter((config) => config.dramBytes)
    .map((each) => each.flops / each.dramBytes);
  const ridges = [...roofs.values()].map((roof) => roof.flops / roof.bytes);
  const [left, right] = [smallest([...known, ...ridges]) / 4, largest([...known, ...ridges]) * 4];
  const at = (configs) => ({
    mode: "markers",
    x: configs.map((config) => (config.dramBytes ? config.flops / config.dramBytes : right)),
    y: configs.map((config) => config.flops / config.ns / 1000),
  });
  const most = largest(layers.map((layer) => layer.after_total_ns)) || 1;
  const traces = [...roofs.values()].flatMap((roof, place) => {
    const own = layers.filter((layer) => layer.detail.roof.name === roof.name);
    const configs = own.map((layer) => layer.detail.configs[0]);
    const corners = [left, roof.flops / roof.bytes, right * 1.2];
    const shade = PALETTE[place];
    return [
      {
        mode: "lines",
        legend: `${roof.name} peak, ${grouped(roof.flops / 1000)} TFLOP/s`,
        x: corners,
        y: corners.map((intensity) => Math.min(roof.flops, intensity * roof.bytes) / 1000),
        line: { color: shade, width: 1.5 },
        hoverinfo: "skip",
      },
      {
        ...at(configs),
        marker: {
          color: shade,
          opacity: layers.length > 200 ? 0.4 : 0.7,
          size: own.map((layer) => 5 + 10 * Math.sqrt(layer.after_total_ns / most)),
          symbol: configs.map((config) => (config.dramBytes ? "circle" : "triangle-right")),
          line: { width: 0 },
        },
        customdata: own.map((layer) => layer.layer),
        hovertext: own.map((layer) => lines(...layerLines(layer), `bottleneck: ${layer.bottleneck}`)),
      },
    ];
  });
  const mark = (symbol, size) => ({ marker: { symbol, size, color: colour("ink") } });
  traces.push(
    { ...at(chosen?.detail.configs.slice(0, 1) ?? []), ...mark("circle-open", 20), hoverinfo: "skip" },
    { ...at(baselines), ...mark("x", 9), hovertext: baselines.map(configText) },
  );
  const x = logarithmic("FLOP for each byte of DRAM traffic", traces, "x");
  plot("roofline", traces, { x, y: logarithmic("predicted TFLOP/s", traces, "y") }, open);
}
