// Draws the figures that the server made. plotly is large, so the page is usable before it comes.

import "./saving.js";

const TOUCH = matchMedia("(pointer: coarse)").matches;
const CONFIG = { responsive: true, displayModeBar: false, showTips: false, doubleClick: false };
const drawn = new WeakMap();
let figures = {};
let plotly;

const inSight = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "600px" },
);

addEventListener("beforeprint", () => document.querySelectorAll(".chart").forEach(draw));

export function show(page) {
  figures = JSON.parse(page.getElementById("figures").textContent);
  inSight.disconnect();
  document.querySelectorAll(".chart").forEach((chart) => inSight.observe(chart));
}

function load() {
  return new Promise((onload, onerror) => {
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: "/static/plotly.min.js", onload, onerror }));
  });
}

async function draw(chart) {
  await (plotly ??= load().catch((error) => { plotly = null; throw error; }));
  const figure = JSON.stringify(figures[chart.id.replace("chart-", "")]);
  if (!figure || drawn.get(chart) === figure) return;
  const first = !drawn.has(chart);
  drawn.set(chart, figure);
  const { data, layout } = JSON.parse(figure);
  const zooms = "zooms" in chart.dataset;
  // A finger on a chart must scroll the page. The period's links and dates do the zooming there.
  layout.dragmode = zooms && !TOUCH && "zoom";
  for (const axis of Object.keys(layout).filter((key) => /^[xy]axis/.test(key))) {
    layout[axis].fixedrange = !(layout.dragmode && axis === "xaxis");
  }
  await Plotly.react(chart, data, layout, CONFIG);
  if (first && zooms) listen(chart);
}

function listen(chart) {
  chart.on("plotly_click", ({ points }) => {
    const point = points.find((each) => each.data.mode === "markers");
    if (!point || !chart.dataset.readings) return;
    const at = point.data.x[point.pointIndex];
    location.assign(`${chart.dataset.readings}?${new URLSearchParams({ at })}`);
  });
  chart.on("plotly_relayout", (change) => {
    if (!change["xaxis.range[0]"] && !change["xaxis.range[1]"]) return;
    const [start, end] = chart.layout.xaxis.range;
    drawn.set(chart, "zoomed");
    chart.dispatchEvent(new CustomEvent("zoom", { bubbles: true, detail: { start, end } }));
  });
}
