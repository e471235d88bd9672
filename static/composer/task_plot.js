// Draws the plot below a table of tasks, and draws it again when a refresh has changed its points.

import { colour, loadLibrary } from "../pages/plotly.js";

// Series differ in their symbols too, so that they can be told apart without their colours.
const COLOURS = ["info", "bad", "good", "warning", "violet", "directive"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "x", "star"];
const theme = matchMedia("(prefers-color-scheme: dark)");
const drawn = new WeakMap();

// Plotly reads HTML in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function trace(plot, { name, points }, place) {
  const isText = plot.x.scale === "category";
  // A line through several points that have the same x would suggest an order that they lack.
  const isJoined = !isText && new Set(points.map(({ x }) => x)).size === points.length;
  const color = colour(COLOURS[place % COLOURS.length]);
  return {
    name: plain(name),
    x: points.map(({ x }) => (isText ? plain(x) : x)),
    y: points.map(({ y }) => y),
    text: points.map(({ task, x, y }) => plain(`Task ${task}: ${x}, ${y}`)),
    hoverinfo: plot.by ? "text+name" : "text",
    mode: isJoined ? "lines+markers" : "markers",
    line: { color, width: 1.5 },
    marker: { color, size: 8, symbol: SYMBOLS[place % SYMBOLS.length] },
  };
}

function axis({ label, scale }) {
  return {
    title: { text: plain(label) },
    type: scale,
    uirevision: label + scale, // A zoom lasts until the user chooses another axis.
    exponentformat: "e",
    gridcolor: colour("line"),
    zerolinecolor: colour("control-line"),
    automargin: true,
  };
}

async function draw(figure) {
  const area = figure.querySelector(".drawing");
  const version = figure.dataset.taskPlot + theme.matches;
  if (drawn.get(area) === version) return;
  drawn.set(area, version);
  try {
    await loadLibrary();
  } catch (problem) {
    drawn.delete(area);
    area.textContent = problem.message;
    return;
  }
  if (!area.layout) area.replaceChildren();
  const plot = JSON.parse(figure.dataset.taskPlot);
  const layout = {
    uirevision: plot.by || "one series",
    margin: { t: 10, r: 16, b: 40, l: 50 },
    paper_bgcolor: colour("surface"),
    plot_bgcolor: colour("surface"),
    font: { color: colour("text"), family: getComputedStyle(area).fontFamily },
    hovermode: "closest",
    showlegend: Boolean(plot.by),
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", title: { text: plain(plot.by) } },
    xaxis: axis(plot.x),
    yaxis: axis(plot.y),
  };
  const config = { responsive: true, displayModeBar: false, showTips: false };
  await Plotly.react(area, plot.series.map((each, place) => trace(plot, each, place)), layout, config);
}

const drawAll = () => document.querySelectorAll("[data-task-plot]").forEach(draw);
document.addEventListener("htmx:afterSwap", drawAll);
theme.addEventListener("change", drawAll);
