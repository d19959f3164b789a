// Saves a chart as a picture that says what it shows, or its points as CSV. The page and the
// reports share it. <html> gives the subject and the time zone, and a chart its label.

const WIDTH = 1100;
const TITLE_HEIGHT = 70;

const markup = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const plain = (text) => new DOMParser().parseFromString(text, "text/html").body.textContent;
const isDated = (chart) => chart.layout.xaxis?.type === "date";

// The first and last day of what is shown. The axis runs on into its margins.
function period({ data, layout }) {
  const day = (time) => String(time).slice(0, 10);
  const [start, end] = layout.xaxis.range.map(day);
  const days = data.flatMap(({ x = [] }) => x.map(day)).filter((each) => start <= each && each <= end).sort();
  return [days[0] ?? start, days.at(-1) ?? end];
}

function caption(chart) {
  const { subject, zone } = document.documentElement.dataset;
  const days = isDated(chart) ? period(chart) : [];
  const isBefore = (heading) => heading.compareDocumentPosition(chart) & Node.DOCUMENT_POSITION_FOLLOWING;
  const label = chart.getAttribute("aria-label") ?? [...document.querySelectorAll("h1, h2, h3")].findLast(isBefore).textContent;
  return {
    title: subject,
    subtitle: label + (days.length ? `, ${days.join(" to ")}. Times are in ${zone}.` : "."),
    filename: [subject, label, ...days].join(" ").replace(/[^\p{L}\p{N}_]+/gu, "-").slice(0, 200),
  };
}

function picture(chart) {
  const { title, subtitle, filename } = caption(chart);
  const layout = structuredClone(chart.layout);
  layout.title = { text: markup(title), subtitle: { text: markup(subtitle) }, x: 0.01, y: 1, yanchor: "top", pad: { t: 14 } };
  layout.margin.t += TITLE_HEIGHT;
  const size = { width: WIDTH, height: layout.height + TITLE_HEIGHT, scale: 2 };
  Plotly.downloadImage({ data: chart.data, layout }, { format: "png", filename, ...size });
}

// A row for each point. A gap in a line is a null.
function* rows({ name = "", type, fill, x, y, z, yaxis = "y" }, layout) {
  if (type === "heatmap") {
    for (const [row, cells] of z.entries()) yield* cells.map((cell, at) => [y[row], x[at], cell, "half-widths of the band"]);
    return;
  }
  const axis = layout[yaxis.replace("y", "yaxis")] ?? {};
  if (axis.visible === false) return;
  const series = fill ? `edge of the ${name}` : name;
  for (const [at, value] of y.entries()) {
    if (value !== null) yield [series, x[at], value, axis.title?.text ?? ""];
  }
}

// No spreadsheet may run a name as a formula.
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /[<&]/.test(value) ? plain(value) : value;
  return `"${text.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
}

function table(chart) {
  const { zone } = document.documentElement.dataset;
  const across = isDated(chart) ? `time in ${zone}` : (chart.layout.xaxis?.title?.text ?? "x");
  const lines = [["series", across, "value", "axis"], ...chart.data.flatMap((trace) => [...rows(trace, chart.layout)])];
  const text = lines.map((line) => `${line.map(cell).join(",")}\r\n`);
  return URL.createObjectURL(new Blob(["\ufeff", ...text], { type: "text/csv" }));
}

function data(chart) {
  const link = { href: chart.dataset.csv ?? table(chart), download: `${caption(chart).filename}.csv` };
  Object.assign(document.createElement("a"), link).click();
}

document.addEventListener("click", ({ target }) => {
  const chart = target.closest(".saving")?.previousElementSibling;
  if (chart?.layout) ({ picture, data })[target.dataset.saves]?.(chart);
});
