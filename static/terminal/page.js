// The Terminal page. It gives each tab a screen when the tab is first shown.

import { dialog, toast } from "../pages/notices.js";
import { setAddress } from "../pages/url_state.js";
import { connectKeyRow } from "./keys.js";
import { Screen } from "./screen.js";
import { closeSearch, openSearch } from "./search.js";
import { onSettingsChange, terminalOptions } from "./settings.js";

const tabs = document.querySelector("#terminal-tabs");
const container = document.querySelector("#terminal-screens");

const screens = new Map();
let shown = null;
let isRefreshOwed = false;
let closedHere = null;

const currentTab = () => tabs.querySelector("[aria-current]")?.closest("[data-terminal]");
const tabOf = (id) => tabs.querySelector(`[data-terminal="${id}"]`);

// A refresh that is under way is left to finish, and is followed by one more.
function refreshTabs() {
  isRefreshOwed = tabs.classList.contains("htmx-request");
  if (!isRefreshOwed && !document.hidden) htmx.trigger(tabs, "refresh");
}

function show(tab, { takesKeys = true } = {}) {
  const id = tab?.dataset.terminal;
  if (shown === (screens.get(id) ?? null) && (shown || !tab)) return;
  closeSearch();
  for (const screen of screens.values()) screen.element.hidden = true;
  if (tab && !screens.has(id)) screens.set(id, new Screen(container, tab.dataset.socket, refreshTabs));
  shown = screens.get(id) ?? null;
  if (!shown) return;
  shown.element.hidden = false;
  shown.fit();
  scrollToCurrentTab();
  if (takesKeys && !dialog.open) shown.xterm.focus();
}

function scrollToCurrentTab() {
  currentTab()?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// Until the server has answered, what it drew for the earlier tab is out of date.
function markAsCurrent(link) {
  if (link.hasAttribute("aria-current")) return;
  tabs.querySelector("[aria-current]").removeAttribute("aria-current");
  link.setAttribute("aria-current", "page");
  for (const stale of tabs.querySelectorAll(".terminal-note, #rename-terminal")) stale.hidden = true;
}

// The server says which terminals there are, and which of them the address asks for.
function followTabs() {
  const current = currentTab();
  const wanted = new URLSearchParams(location.search).get("id");
  // Keys that were meant for a terminal that has vanished must not go to another shell.
  const hasVanished = wanted && !tabOf(wanted) && wanted !== closedHere && !screens.get(wanted)?.wasLeft;
  if (hasVanished) toast("That terminal has been closed.");
  show(current, { takesKeys: !hasVanished });
  for (const [id, screen] of screens) {
    if (tabOf(id)) continue;
    screens.delete(id);
    screen.dispose();
  }
  // Without an id, this page would turn to each terminal that is opened in another window.
  const search = `?id=${current?.dataset.terminal ?? ""}`;
  if (location.search !== search) setAddress(new URL(search, location.href), { replace: true });
}

function applySettings() {
  const options = terminalOptions();
  container.style.background = options.theme.background;
  for (const screen of screens.values()) screen.xterm.options = options;
  shown?.fit();
}

// A phone's keyboard covers the bottom of the page, without making the page any smaller.
function fillWindow() {
  const height = visualViewport.height * visualViewport.scale;
  document.body.style.height = `${height}px`;
}

tabs.addEventListener("htmx:afterSwap", followTabs);
tabs.addEventListener("htmx:afterRequest", () => isRefreshOwed && setTimeout(refreshTabs));
tabs.addEventListener("click", (event) => {
  const link = event.target.closest(".terminal-tab a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  markAsCurrent(link);
  show(link.closest("[data-terminal]"));
  shown.xterm.focus();
});
tabs.addEventListener("dblclick", ({ target }) => {
  if (target.closest(".terminal-tab a")) tabs.querySelector("#rename-terminal:not([hidden])")?.click();
});
document.addEventListener("htmx:configRequest", ({ detail: { verb, path } }) => {
  if (verb === "post") closedHere = path.match(/(\d+)\/close\/$/)?.[1] ?? closedHere;
});
document.addEventListener("terminal-opened", ({ detail: { value } }) => {
  setAddress(new URL(`?id=${value}`, location.href), { replace: !shown });
  htmx.trigger(tabs, "refresh");
});
dialog.addEventListener("close", () => shown?.xterm.focus());

document.querySelector("#open-search").addEventListener("click", () => openSearch(shown));
const fullScreen = document.querySelector("#full-screen");
fullScreen.hidden = !document.fullscreenEnabled;
fullScreen.addEventListener("click", () => {
  if (document.fullscreenElement) document.exitFullscreen();
  else document.documentElement.requestFullscreen();
  shown.xterm.focus();
});

const probeAll = () => document.hidden || screens.forEach((screen) => screen.probe());
addEventListener("online", probeAll);
document.addEventListener("visibilitychange", probeAll);
document.addEventListener("signed-in", probeAll);

visualViewport.addEventListener("resize", fillWindow);
new ResizeObserver(() => shown?.fit()).observe(container);
addEventListener("resize", scrollToCurrentTab);
onSettingsChange(applySettings);
connectKeyRow(() => shown);

// Someone who comes from the navigation and has only one cluster wants a shell there.
const opensAtOnce = !location.search && tabs.querySelector("[data-has-one-cluster] button");
fillWindow();
applySettings();
followTabs();
if (opensAtOnce) {
  htmx.process(tabs);
  opensAtOnce.click();
}
