// What all charts share. Plotly reads a little HTML in its labels, so each name passes through `inert`.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const inert = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const lines = (...texts) => texts.filter(Boolean).map(inert).join("<br>");
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);

/** Names cut to `most` characters each, from the first place where they differ from the others that begin alike. */
function shortened(names, most) {
  const spelled = names.map((name) => [...name]);
  const shared = (one, other) => one.findIndex((character, place) => character !== other[place]);
  return spelled.map((name) => {
    if (name.length <= most) return name.join("");
    const differs = largest(spelled.map((other) => shared(name, other)));
    const start = differs < most - 2 ? 0 : Math.min(differs - (most >> 1), name.length - most + 1);
    const end = start + most - (start > 0);
    return `${start ? "…" : ""}${name.slice(start, end).join("")}${end < name.length ? "…" : ""}`;
  });
}

const titled = (text, options) => ({ title: { text, standoff: 8, font: { size: 12 } }, ...options });

/** With ticks at each power of ten, or at 1, 2 and 5. Values that lie too close for those get a plain axis. */
function logarithmic(text, traces, axis) {
  const values = traces.flatMap((trace) => trace[axis]);
  const decades = Math.log10(largest(values) / smallest(values));
  const ticks = decades > 0.7 ? { type: "log", dtick: decades > 2.7 ? 1 : "D2" } : { type: "linear", nticks: 6 };
  // Values that are all but equal would give ticks that read alike.
  const range = decades < 0.02 ? [0.95 * smallest(values), 1.05 * largest(values)] : undefined;
  return titled(text, { tickformat: ",.4~r", range, ...ticks });
}

/** An axis with a row for each label, top down. Labels may repeat. */
const rowsAxis = (id, labels, least = 0) => ({
  tickvals: labels.map((_, row) => row),
  ticktext: shortened(labels, Math.min(34, byId(id).clientWidth >> 4)).map((label) => `${inert(label)} `),
  range: [Math.max(labels.length, least) - 0.5, -0.5],
  showgrid: false,
  fixedrange: true,
});

/** A click on a point calls `onClick` with its `customdata`. The legend is the page's own, above the chart. */
function plot(id, traces, { x, y, ...layout }, onClick) {
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true };
  const chart = byId(id);
  Plotly.react(
    chart,
    traces.map(({ legend, ...trace }) => ({ hoverinfo: "text", ...trace })),
    {
      font: { family: "system-ui, sans-serif", size: 12, color: colour("faint") },
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      margin: { t: 8, r: 12, b: 40, l: 48 },
      showlegend: false,
      hovermode: "closest",
      hoverlabel: { align: "left" },
      xaxis: { ...axis, ...x },
      yaxis: { ...axis, ...y },
      ...layout,
    },
    { responsive: true, displayModeBar: false },
  );
  const named = traces.filter((trace) => trace.legend && trace.x.length);
  const keys = named.map((trace) => key(trace.marker?.color ?? trace.line.color, trace.legend));
  chart.parentNode.querySelector(".keys")?.remove();
  chart.before(element("p", { class: "keys aside" }, keys));
  // Plotly's click reports its last hover, and it hovers at most once in 50 ms. `unhover` ends that wait.
  chart.onpointerdown = () => Plotly.Fx.unhover(chart);
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", ({ points: [point], event }) => point.customdata != null && onClick(point.customdata, event));
}

const configText = (config) => lines(config.label, config.summary, config.blocking);
