// The terminal's keyboard shortcuts, and the row of keys that a phone's keyboard lacks.

import { toast } from "../pages/notices.js";
import { openSearch } from "./search.js";

const ARROWS = { up: "A", down: "B", right: "C", left: "D" };
const isMac = /Mac|iPhone|iPad/.test(navigator.platform);
const row = document.querySelector("#terminal-keys");
const control = row.querySelector("[data-key=control]");

// Returns whether the key is the page's or the browser's, and so must not reach the shell.
export function handleShortcut(event, screen) {
  const key = event.key.toLowerCase();
  const isCommand = isMac ? event.metaKey : event.ctrlKey && event.shiftKey && !event.altKey;
  const isCopy = key === "c" && (isCommand || (!isMac && event.ctrlKey && screen.xterm.hasSelection()));
  if (isCommand && key === "v") return true; // The browser pastes.

  let act = null;
  if (isCopy) act = () => copySelection(screen.xterm);
  else if (isCommand && key === "f") act = () => openSearch(screen);
  else if (event.shiftKey && key === "escape") act = leave;
  if (act && event.type === "keydown") {
    event.preventDefault();
    act();
  }
  return act !== null;
}

// The selection is cleared, so that the next Ctrl-C interrupts the program.
function copySelection(xterm) {
  if (xterm.hasSelection()) document.execCommand("copy");
  xterm.clearSelection();
}

function leave() {
  document.querySelector(".terminal-tab [aria-current]").focus();
}

// Applies the row's Ctrl key, which stays down for one key.
export function withControl(text) {
  if (control.ariaPressed !== "true" || text.length !== 1) return text;
  control.ariaPressed = "false";
  return /[@-_a-z ]/.test(text) ? String.fromCharCode(text.charCodeAt(0) & 0x1f) : text;
}

function sequenceOf(key, xterm) {
  if (!ARROWS[key]) return { escape: "\x1b", tab: "\t" }[key];
  const isControlled = control.ariaPressed === "true";
  control.ariaPressed = "false";
  const start = isControlled ? "[1;5" : xterm.modes.applicationCursorKeysMode ? "O" : "[";
  return `\x1b${start}${ARROWS[key]}`;
}

export function connectKeyRow(shownScreen) {
  // The terminal keeps the focus, or the phone's keyboard would close.
  row.addEventListener("mousedown", (event) => event.preventDefault());
  row.addEventListener("click", async ({ target }) => {
    const [key, screen] = [target.closest("[data-key]")?.dataset.key, shownScreen()];
    if (!key || !screen) return;
    screen.xterm.focus();
    if (key === "control") {
      control.ariaPressed = String(control.ariaPressed !== "true");
    } else if (key !== "paste") {
      screen.xterm.input(sequenceOf(key, screen.xterm));
    } else {
      try {
        screen.paste(await navigator.clipboard.readText());
      } catch {
        toast("The browser did not allow that. Paste with your keyboard instead.");
      }
    }
  });
}
