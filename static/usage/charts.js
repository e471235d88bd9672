// Enlarges a chart in the dialog, with hover values, zoom and a CSV download. Plotly is loaded at
// the first use. This module also moves the keyboard's focus within the map of nodes.

import { dialog, element, toast } from "../pages/notices.js";
import { colour, loadLibrary } from "../pages/plotly.js";
import { explain, send } from "../pages/requests.js";

const REFRESH_MILLISECONDS = 5000;
const theme = matchMedia("(prefers-color-scheme: dark)");

// Plotly has no time zones and shows a time as it is written, so it is given local times.
function local(seconds) {
  const moment = new Date(seconds * 1000);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
}

function traces(chart) {
  const [main, second] = [colour("info"), colour("second")];
  const looks = {
    main: { mode: "lines+markers", line: { color: main }, marker: { size: 3 } },
    second: { mode: "lines+markers", line: { color: second }, marker: { size: 3 } },
    points: { mode: "markers", marker: { color: main, size: 7 } },
    peak: { mode: "lines", line: { color: colour("info", 0.5), width: 1 } },
    low: { mode: "lines", line: { color: colour("info", 0.5), width: 1 } },
    high: { mode: "lines", line: { color: colour("info", 0.5), width: 1 }, name: "highest" },
  };
  const x = chart.time.map(local);
  const hovertemplate = `%{y:,.4~r} ${chart.unit}`;
  const lines = chart.lines.map(({ name, style, values }) => {
    return { x, y: values, name, hovertemplate, ...looks[style] };
  });
  if (!chart.limit) return lines;
  const limit = {
    x: [chart.start, chart.end].map(local),
    y: [chart.limit, chart.limit],
    name: chart.limit_label,
    mode: "lines",
    line: { color: colour("muted"), dash: "dash", width: 1.5 },
    hoverinfo: "skip",
  };
  return [...lines, limit];
}

// No text from users goes to Plotly, which reads HTML in its labels.
function draw(plot, chart, isZoomed) {
  // Plotly itself keeps a zoom only while the whole range stays the same, but a live chart's range
  // grows.
  const whole = { xaxis: [chart.start, chart.end].map(local), yaxis: [0, chart.top] };
  const span = (name) => ({
    range: isZoomed ? [...plot.layout[name].range] : whole[name],
    uirevision: performance.now(),
  });
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("control-line"), automargin: true };
  const layout = {
    uirevision: "kept", // With this, lines that the user has hidden stay hidden after a refresh.
    margin: { t: 30, r: 10, b: 30, l: 50 },
    paper_bgcolor: colour("surface"),
    plot_bgcolor: colour("surface"),
    font: { color: colour("text"), family: getComputedStyle(dialog).fontFamily },
    hovermode: "x unified",
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...axis, ...span("xaxis"), type: "date" },
    yaxis: { ...axis, ...span("yaxis"), title: { text: chart.unit } },
  };
  const config = { responsive: true, displayModeBar: false, doubleClick: false, showTips: false };
  return Plotly.react(plot, traces(chart), layout, config);
}

async function fetchChart(address) {
  const xhr = await send("GET", address);
  if (xhr.status !== 200) throw new Error(explain(xhr));
  return JSON.parse(xhr.responseText);
}

async function enlarge(address) {
  const title = element("h2", { id: "dialog-title" }, "Loading…");
  const plot = element("div", { className: "plot" });
  const buttons = element(
    "div",
    { className: "dialog-buttons" },
    element("span", { className: "hint" }, "Drag to zoom, and double-click to go back."),
    element("a", { className: "button", href: `${address}&csv`, download: "" }, "Download CSV"),
    element("button", { className: "button", onclick: () => dialog.close() }, "Close"),
  );
  dialog.replaceChildren(element("div", { className: "enlarged" }, title, plot, buttons));
  dialog.showModal();
  const isShown = () => dialog.open && plot.isConnected;

  try {
    let [chart] = await Promise.all([fetchChart(address), loadLibrary()]);
    const subject = element("span", { className: "hint" }, chart.subject);
    title.replaceChildren(`${chart.title}: ${chart.of} `, subject);
    if (!isShown()) return;
    let isZoomed = false;
    await draw(plot, chart, isZoomed);
    plot.on("plotly_relayout", (changes) => {
      isZoomed ||= Object.keys(changes).some((name) => name.includes(".range"));
    });
    plot.on("plotly_doubleclick", () => {
      isZoomed = false;
      draw(plot, chart, isZoomed);
    });
    theme.onchange = () => isShown() && draw(plot, chart, isZoomed);
    for (let drawn = JSON.stringify(chart); isShown(); ) {
      if (drawn !== JSON.stringify(chart)) await draw(plot, chart, isZoomed);
      drawn = JSON.stringify(chart);
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLISECONDS));
      // A failure is ignored here, because the page's live regions already report a lost server.
      if (isShown() && !document.hidden) chart = await fetchChart(address).catch(() => chart);
    }
    Plotly.purge(plot);
  } catch (problem) {
    if (isShown()) dialog.close();
    toast(problem.message, { isProblem: true });
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-chart]");
  if (button) enlarge(button.dataset.chart);
});

document.addEventListener("keydown", (event) => {
  const { target, key, altKey, ctrlKey, metaKey } = event;
  if (!target.matches(".node-map a") || altKey || ctrlKey || metaKey) return;
  const squares = [...target.parentElement.children];
  const place = squares.indexOf(target);
  const row = squares.filter((each) => each.offsetTop === squares[0].offsetTop).length;
  const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row };
  const next = { Home: 0, End: squares.length - 1 }[key] ?? place + moves[key];
  if (Number.isNaN(next)) return;
  event.preventDefault();
  squares[next]?.focus();
});
