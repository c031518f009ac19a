// The charts. Plotly reads a little HTML in its labels, so each name passes through `inert`.

const BARS = 12;
const LABEL_CHARACTERS = 28;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const inert = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const lines = (...texts) => texts.filter(Boolean).map(inert).join("<br>");
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);

function shortened(name) {
  const characters = [...name];
  const half = LABEL_CHARACTERS / 2;
  return characters.length > LABEL_CHARACTERS ? [...characters.slice(0, half), "…", ...characters.slice(1 - half)].join("") : name;
}

const titled = (text, options) => ({ title: { text, standoff: 8, font: { size: 12 } }, ...options });

/** With ticks at each power of ten, or at 1, 2 and 5, as far as the traces' values leave room. */
function logarithmic(text, traces, axis) {
  const values = traces.flatMap((trace) => trace[axis]);
  const decades = Math.log10(largest(values) / smallest(values));
  return titled(text, { type: "log", tickformat: ",.4~r", dtick: decades > 2.7 ? 1 : decades > 0.7 ? "D2" : undefined });
}

/** An axis with a row for each label, top down. Labels may repeat. */
const rowsAxis = (labels, least = 0) => ({
  tickvals: labels.map((_, row) => row),
  ticktext: labels.map((label) => `${inert(shortened(label))} `),
  range: [Math.max(labels.length, least) - 0.5, -0.5],
  showgrid: false,
  fixedrange: true,
});

/** A click on a point calls `onClick` with its `customdata`. */
function plot(id, traces, { x, y, ...layout }, onClick) {
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true };
  const chart = byId(id);
  Plotly.react(
    chart,
    traces.map((trace) => ({ hoverinfo: "text", ...trace })),
    {
      font: { family: "system-ui, sans-serif", size: 12, color: colour("faint") },
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      margin: { t: 8, r: 12, b: 40, l: 48 },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
      hoverlabel: { align: "left" },
      xaxis: { ...axis, ...x },
      yaxis: { ...axis, ...y },
      ...layout,
    },
    { responsive: true, displayModeBar: false },
  );
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", ({ points: [point] }) => point.customdata != null && onClick(point.customdata));
}

const layerLines = (layer) => [
  `#${layer.number} ${layer.name}`,
  `${layer.shape}, ${counted(layer.count, "call")}`,
  `predicted ${predicted(layer.total_ns, layer.extrapolated)} (${interval(layer.low, layer.high)})`,
];

function drawSavings(layers, open) {
  const ranked = layers.toSorted((a, b) => b.saved_ns - a.saved_ns || b.total_ns - a.total_ns).slice(0, BARS);
  const [unit, size] = timeUnit(largest(ranked.map((layer) => layer.baseline_total_ns ?? layer.total_ns)));
  const bars = (name, shade, length) => ({
    type: "bar",
    orientation: "h",
    name,
    x: ranked.map((layer) => length(layer) / size),
    y: ranked.map((_, row) => row),
    marker: { color: colour(shade) },
    showlegend: ranked.some((layer) => length(layer) > 0),
    customdata: ranked.map((layer) => layer.layer),
    hovertext: ranked.map((layer) =>
      lines(...layerLines(layer), layer.speedup && `saves ${duration(layer.saved_ns)}, ${ratio(layer.speedup)}`),
    ),
  });
  const traces = [
    bars("tuned", "tuned", (layer) => layer.total_ns + Math.min(layer.saved_ns, 0)),
    bars("saved over the baseline", "saving", (layer) => Math.max(layer.saved_ns, 0)),
    bars("slower than the baseline", "lost", (layer) => Math.max(-layer.saved_ns, 0)),
  ];
  const y = rowsAxis(ranked.map((layer) => layer.name), 4);
  plot("savings", traces, { barmode: "stack", bargap: 0.3, x: titled(`predicted time of all calls, ${unit}`), y }, open);
  const some = layers.length > BARS ? `The ${BARS} greatest savings of ${grouped(layers.length)} layers. ` : "";
  byId("savings-caption").textContent = `${some}Click a bar to open its layer.`;
}

function drawRoofline(layers, chosen, open) {
  const winners = layers.map((layer) => layer.detail.configs[0]);
  const baselines = chosen.detail.configs.filter((config) => config.isBaseline);
  const roofs = new Map(layers.map(({ detail }) => [detail.roof.name, detail.roof]));
  const known = [...winners, ...baselines].filter((config) => config.dramBytes).map((each) => each.flops / each.dramBytes);
  const ridges = [...roofs.values()].map((roof) => roof.flops / roof.bytes);
  const [left, right] = [smallest([...known, ...ridges]) / 4, largest([...known, ...ridges]) * 4];
  const at = (configs) => ({
    mode: "markers",
    x: configs.map((config) => (config.dramBytes ? config.flops / config.dramBytes : right)),
    y: configs.map((config) => config.flops / config.ns / 1000),
  });
  const most = largest(layers.map((layer) => layer.total_ns)) || 1;
  const traces = [...roofs.values()].flatMap((roof, place) => {
    const own = layers.filter((layer) => layer.detail.roof.name === roof.name);
    const configs = own.map((layer) => layer.detail.configs[0]);
    const corners = [left, roof.flops / roof.bytes, right * 1.2];
    const shade = PALETTE[place];
    return [
      {
        mode: "lines",
        name: `${roof.name} peak, ${grouped(roof.flops / 1000)} TFLOP/s`,
        legendgroup: roof.name,
        x: corners,
        y: corners.map((intensity) => Math.min(roof.flops, intensity * roof.bytes) / 1000),
        line: { color: shade, width: 1.5 },
        hoverinfo: "skip",
      },
      {
        ...at(configs),
        legendgroup: roof.name,
        showlegend: false,
        marker: {
          color: shade,
          opacity: layers.length > 200 ? 0.4 : 0.7,
          size: own.map((layer) => 5 + 10 * Math.sqrt(layer.total_ns / most)),
          symbol: configs.map((config) => (config.dramBytes ? "circle" : "triangle-right")),
          line: { width: 0 },
        },
        customdata: own.map((layer) => layer.layer),
        hovertext: own.map((layer) => lines(...layerLines(layer), `bottleneck: ${layer.bottleneck}`)),
      },
    ];
  });
  const mark = (symbol, size) => ({ showlegend: false, marker: { symbol, size, color: colour("ink") } });
  traces.push(
    { ...at([chosen.detail.configs[0]]), ...mark("circle-open", 20), hoverinfo: "skip" },
    { ...at(baselines), ...mark("x", 9), hovertext: baselines.map(configText) },
  );
  const x = logarithmic("FLOP for each byte of DRAM traffic", traces, "x");
  plot("roofline", traces, { x, y: logarithmic("predicted TFLOP/s", traces, "y") }, open);
}

function configText(config) {
  const knobs = config.blocking.map((value, place) => `${report.knobs[place]} ${value}`);
  return lines(
    config.label,
    knobs.slice(0, 3).join(", "),
    knobs.slice(3).join(", "),
    `predicted ${predicted(config.ns, config.extrapolated)} (${interval(config.low, config.high)})`,
    `${grouped(config.l1Bytes / 1024)} KiB of L1 buffers`,
  );
}

function drawCycles({ configs }, pick) {
  const names = new Set(configs.flatMap(({ terms }) => Object.keys(terms).filter((name) => terms[name])));
  const rows = configs.map((_, row) => row);
  const traces = [...names].map((name) => ({
    type: "bar",
    orientation: "h",
    name: inert(name),
    x: configs.map(({ terms }) => terms[name] ?? 0),
    y: rows,
    marker: { color: termColour(name) },
    customdata: rows,
    hovertext: configs.map((config) => `${lines(`${name}: ${grouped(config.terms[name] ?? 0)} cycles`)}<br>${configText(config)}`),
  }));
  // A far slower family would squeeze the configs that matter, so its bar runs off the chart.
  const cycles = configs.map(({ terms }) => Object.values(terms).reduce((sum, term) => sum + term, 0));
  const reach = Math.min(largest(cycles), largest([3 * cycles[0], ...cycles.filter((_, row) => configs[row].isBaseline)]));
  const annotations = configs.map((config, row) => ({
    x: Math.min(cycles[row], 1.28 * reach),
    y: row,
    xanchor: cycles[row] > 1.05 * reach ? "right" : "left",
    text: `${predicted(config.ns, config.extrapolated)}${cycles[row] > 1.28 * reach ? " →" : ""}`,
    bgcolor: colour("card"),
    showarrow: false,
  }));
  const x = titled("predicted cycles", { range: [0, 1.28 * reach] });
  const y = rowsAxis(configs.map((config) => config.label), 4);
  plot("cycles", traces, { barmode: "stack", bargap: 0.3, annotations, x, y }, pick);
}

function drawFront({ front, configs, l1FreeBytes }) {
  const [unit, size] = timeUnit(configs[0].ns);
  const points = (name, shown, marker) => ({
    name,
    mode: "markers",
    x: shown.map((config) => config.l1Bytes / 1024),
    y: shown.map((config) => config.ns / size),
    marker,
    hovertext: shown.map(configText),
  });
  const [winner, ...others] = configs;
  const whiskers = { array: [(winner.high - winner.ns) / size], arrayminus: [(winner.ns - winner.low) / size] };
  const traces = [
    { ...points("front", front, { size: 6, color: colour("tuned") }), mode: "lines+markers", line: { shape: "vh" } },
    points("other configs", others.filter((config) => !config.isBaseline), { size: 7, color: colour("faint"), opacity: 0.6 }),
    points("baseline", others.filter((config) => config.isBaseline), { size: 10, symbol: "x", color: colour("ink") }),
    { ...points("winner", [winner], { size: 14, symbol: "star", color: colour("saved") }), error_y: { ...whiskers, thickness: 1 } },
  ];
  const limit = l1FreeBytes / 1024;
  const label = { text: "free L1", textposition: "end", yanchor: "bottom" };
  const line = { color: colour("faint"), width: 1, dash: "dot" };
  const shapes = [{ type: "line", x0: limit, x1: limit, yref: "paper", y0: 0, y1: 1, line, label }];
  const x = logarithmic("circular buffers of one core, KiB", traces, "x");
  plot("front", traces, { shapes, x, y: logarithmic(`predicted time, ${unit}`, traces, "y") });
}

function drawSearch({ search, configs }) {
  const { tried = 0, trial = [], ns = [], family = [] } = search ?? {};
  const [unit, size] = timeUnit(configs[0].ns);
  const places = trial.map((_, place) => place);
  const traces = [...new Set(family)].map((name) => {
    const own = places.filter((place) => family[place] === name);
    return {
      name: inert(name),
      mode: "markers",
      x: own.map((place) => trial[place]),
      y: own.map((place) => ns[place] / size),
      marker: { size: 5, opacity: 0.7, color: familyColour(name) },
      hovertext: own.map((place) => lines(`trial ${trial[place]}: ${name}`, `predicted ${duration(ns[place])}`)),
    };
  });
  let best = Infinity;
  const records = ns.map((time) => (best = Math.min(best, time)) / size);
  const line = { shape: "hv", width: 2, color: colour("ink") };
  traces.push({ name: "best so far", mode: "lines", x: [...trial, tried], y: [...records, best / size], line, hoverinfo: "skip" });
  plot("search", traces, { x: titled("trial"), y: logarithmic(`predicted time, ${unit}`, traces, "y") });
  byId("search-caption").textContent = search
    ? `A dot is the fastest blocking of one trial; ${grouped(trial.length)} of ${counted(tried, "trial")} are drawn. ` +
      `The best came at trial ${grouped(trial[ns.indexOf(best)])}.`
    : "No trial found a usable plan.";
}
