// The charts of one workload.

function drawCycles(detail, chosen, pick) {
  const configs = detail.configs.filter((config) => config.isCompared || config === chosen);
  const names = new Set(configs.flatMap(({ terms }) => Object.keys(terms).filter((name) => terms[name])));
  const meanings = [...names].map((name) => [
    element("dt", {}, key(termColour(name), name)),
    element("dd", {}, report.terms[name] ?? ""),
  ]);
  byId("term-meanings").replaceChildren(...meanings.flat());
  const rows = configs.map((_, row) => row);
  const traces = [...names].map((name) => ({
    type: "bar",
    orientation: "h",
    x: configs.map(({ terms }) => terms[name] ?? 0),
    y: rows,
    marker: { color: termColour(name) },
    customdata: configs.map((config) => detail.configs.indexOf(config)),
    hovertext: configs.map(
      (config) => `${lines(`${name}: ${grouped(config.terms[name] ?? 0)} cycles`)}<br>${configText(config)}`,
    ),
  }));
  // A far slower family would squeeze the configs that matter, so its bar runs off the chart.
  const cycles = configs.map(({ terms }) => Object.values(terms).reduce((sum, term) => sum + term, 0));
  const reach = Math.min(
    largest(cycles),
    largest([3 * cycles[0], ...cycles.filter((_, row) => configs[row].isBaseline || configs[row] === chosen)]),
  );
  const annotations = configs.map((config, row) => ({
    x: Math.min(cycles[row], 1.28 * reach),
    y: row,
    xanchor: cycles[row] > 1.05 * reach ? "right" : "left",
    text: `${config.time}${cycles[row] > 1.28 * reach ? " →" : ""}`,
    bgcolor: colour("card"),
    showarrow: false,
  }));
  const x = titled("predicted cycles", { range: [0, 1.28 * reach] });
  const y = rowsAxis(
    "cycles",
    configs.map((config) => (config === chosen ? "▸ " : "") + config.label),
    4,
  );
  plot("cycles", traces, { barmode: "stack", bargap: 0.3, annotations, x, y }, pick);
}

/** Every config's time against another figure, with a line through those that have the role of that front. */
function drawTrade(id, { configs }, chosen, pick, { role, figure, title, shapes = [] }) {
  const [unit, size] = timeUnit(configs[0].ns);
  const points = (legend, shown, marker) => ({
    legend,
    mode: "markers",
    x: shown.map(figure),
    y: shown.map((config) => (config.ns + config.moveNs) / size),
    marker,
    customdata: shown.map((config) => configs.indexOf(config)),
    hovertext: shown.map(configText),
  });
  const front = configs.filter((config) => config.roles.includes(role)).sort((a, b) => figure(b) - figure(a));
  const others = configs.slice(1).filter((config) => config.isCompared && !config.isBaseline);
  const baselines = configs.slice(1).filter((config) => config.isBaseline);
  const whiskers = { array: [(chosen.high - chosen.ns) / size], arrayminus: [(chosen.ns - chosen.low) / size] };
  const traces = [
    { ...points("front", front, { size: 7, color: colour("tuned") }), mode: "lines+markers", line: { shape: "vh" } },
    points("other configs", others, { size: 7, color: colour("faint"), opacity: 0.6 }),
    points("baseline ✕", baselines, { size: 10, symbol: "x", color: colour("ink") }),
    points("winner ★", [configs[0]], { size: 14, symbol: "star", color: colour("saved") }),
    {
      ...points("chosen ◯", [chosen], { size: 20, symbol: "circle-open", color: colour("note") }),
      error_y: { ...whiskers, thickness: 1 },
      hoverinfo: "skip",
    },
  ];
  const y = logarithmic(`predicted time with moves, ${unit}`, traces, "y");
  // Runners-up often lie under the star, and Plotly would report whichever is nearest to the pointer.
  plot(id, traces, { shapes, x: logarithmic(title, traces, "x"), y }, (place, { clientX, clientY }) => {
    const star = byId(id).querySelectorAll(".scatterlayer .trace")[traces.slice(0, 3).filter(({ x }) => x.length).length];
    const { left, right, top, bottom } = star.getBoundingClientRect();
    pick(left <= clientX && clientX <= right && top <= clientY && clientY <= bottom ? 0 : place);
  });
}

function drawFronts(detail, chosen, pick) {
  const limit = detail.l1FreeBytes / 1024;
  const line = { color: colour("faint"), width: 1, dash: "dot" };
  drawTrade("front", detail, chosen, pick, {
    role: "front",
    figure: (config) => config.l1Bytes / 1024,
    title: "circular buffers of one core, KiB",
    shapes: [{ type: "line", x0: limit, x1: limit, yref: "paper", y0: 0, y1: 1, line }],
  });
  byId("errors-card").hidden = chosen.error == null; // a folder of format 1 has none
  if (chosen.error == null) return;
  const error = { role: "error_front", figure: (config) => 100 * config.error, title: "predicted error, %" };
  drawTrade("errors", detail, chosen, pick, error);
}

function drawSearch({ search, configs }) {
  const { tried = 0, trial = [], ns = [], family = [] } = search ?? {};
  const [unit, size] = timeUnit(configs[0].ns);
  const places = trial.map((_, place) => place);
  const traces = [...new Set(family)].map((name) => {
    const own = places.filter((place) => family[place] === name);
    return {
      legend: name,
      mode: "markers",
      x: own.map((place) => trial[place]),
      y: own.map((place) => ns[place] / size),
      marker: { size: 6, opacity: 0.8, color: familyColour(name) },
      hovertext: own.map((place) => lines(`trial ${trial[place]}: ${name}`, `predicted ${grouped(ns[place] / size, 3)} ${unit}`)),
    };
  });
  let best = Infinity;
  const records = ns.map((time) => (best = Math.min(best, time)) / size);
  const line = { shape: "hv", width: 2, color: colour("ink") };
  traces.push({
    legend: "best so far",
    mode: "lines",
    x: [...trial, tried],
    y: [...records, best / size],
    line,
    hoverinfo: "skip",
  });
  plot("search", traces, { x: titled("trial", tried < 8 ? { dtick: 1 } : {}), y: logarithmic(`predicted time, ${unit}`, traces, "y") });
  byId("search-caption").textContent = search
    ? `A dot is the best blocking of one trial; ${grouped(trial.length)} of ${counted(tried, "trial")} are drawn. ` +
      `Trials that could not win were not scored. The fastest came at trial ${grouped(trial[ns.indexOf(best)])}.`
    : "No trial found a usable plan.";
}
