// What all charts share. Plotly reads a little HTML in its labels, so each name passes through `inert`.

const LABEL_CHARACTERS = 28;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const inert = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const lines = (...texts) => texts.filter(Boolean).map(inert).join("<br>");
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);

function shortened(name) {
  const characters = [...name];
  const half = LABEL_CHARACTERS / 2;
  return characters.length > LABEL_CHARACTERS
    ? [...characters.slice(0, half), "…", ...characters.slice(1 - half)].join("")
    : name;
}

const titled = (text, options) => ({ title: { text, standoff: 8, font: { size: 12 } }, ...options });

/** With ticks at each power of ten, or at 1, 2 and 5, as far as the traces' values leave room. */
function logarithmic(text, traces, axis) {
  const values = traces.flatMap((trace) => trace[axis]);
  const decades = Math.log10(largest(values) / smallest(values));
  return titled(text, {
    type: "log",
    tickformat: ",.4~r",
    dtick: decades > 2.7 ? 1 : decades > 0.7 ? "D2" : undefined,
  });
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
