// The charts of one workload.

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
    hovertext: configs.map(
      (config) => `${lines(`${name}: ${grouped(config.terms[name] ?? 0)} cycles`)}<br>${configText(config)}`,
    ),
  }));
  // A far slower family would squeeze the configs that matter, so its bar runs off the chart.
  const cycles = configs.map(({ terms }) => Object.values(terms).reduce((sum, term) => sum + term, 0));
  const reach = Math.min(
    largest(cycles),
    largest([3 * cycles[0], ...cycles.filter((_, row) => configs[row].isBaseline)]),
  );
  const annotations = configs.map((config, row) => ({
    x: Math.min(cycles[row], 1.28 * reach),
    y: row,
    xanchor: cycles[row] > 1.05 * reach ? "right" : "left",
    text: `${predicted(config.ns, config.extrapolated)}${cycles[row] > 1.28 * reach ? " →" : ""}`,
    bgcolor: colour("card"),
    showarrow: false,
  }));
  const x = titled("predicted cycles", { range: [0, 1.28 * reach] });
  const y = rowsAxis(
    configs.map((config) => config.label),
    4,
  );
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
    points(
      "other configs",
      others.filter((config) => !config.isBaseline),
      { size: 7, color: colour("faint"), opacity: 0.6 },
    ),
    points(
      "baseline",
      others.filter((config) => config.isBaseline),
      { size: 10, symbol: "x", color: colour("ink") },
    ),
    {
      ...points("winner", [winner], { size: 14, symbol: "star", color: colour("saved") }),
      error_y: { ...whiskers, thickness: 1 },
    },
  ];
  const limit = l1FreeBytes / 1024;
  const line = { color: colour("faint"), width: 1, dash: "dot" };
  const shapes = [{ type: "line", x0: limit, x1: limit, yref: "paper", y0: 0, y1: 1, line }];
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
      marker: { size: 6, opacity: 0.8, color: familyColour(name) },
      hovertext: own.map((place) => lines(`trial ${trial[place]}: ${name}`, `predicted ${duration(ns[place])}`)),
    };
  });
  let best = Infinity;
  const records = ns.map((time) => (best = Math.min(best, time)) / size);
  const line = { shape: "hv", width: 2, color: colour("ink") };
  traces.push({
    name: "best so far",
    mode: "lines",
    x: [...trial, tried],
    y: [...records, best / size],
    line,
    hoverinfo: "skip",
  });
  plot("search", traces, { x: titled("trial"), y: logarithmic(`predicted time, ${unit}`, traces, "y") });
  byId("search-caption").textContent = search
    ? `A dot is the fastest blocking of one trial; ${grouped(trial.length)} of ${counted(tried, "trial")} are drawn. ` +
      `The best came at trial ${grouped(trial[ns.indexOf(best)])}.`
    : "No trial found a usable plan.";
}
