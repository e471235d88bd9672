// Makes the list of files follow the keyboard as a desktop's file manager does.

import { dialog, toast } from "../pages/notices.js";
import { boxOf, choose, chosenRows, extendTo, rows, setAnchor } from "./selection.js";

const { address, cluster, fullPath } = document.querySelector("#workspace").dataset;
const CLIPBOARD = `jobdeck-files:${document.querySelector("meta[name=page-user]").content}`;
const TYPING_MILLISECONDS = 800;
const ROWS_IN_A_STEP = 10;

const linkOf = (row) => row.querySelector("a");
const press = (selector, within = document) => within.querySelector(selector)?.click();
let typed = { text: "", at: 0 };

function moveTo(index, from, isExtending) {
  const row = rows().at(Math.max(Math.min(index, rows().length - 1), 0));
  if (!row) return;
  linkOf(row).focus();
  if (isExtending) extendTo(row, from);
  else setAnchor(row);
}

// A command concerns the ticked rows, or else the one that has the focus.
function withChosen(row, act) {
  if (row && !chosenRows().length) choose((each) => each === row);
  if (chosenRows().length) act();
}

function remember(action) {
  const paths = chosenRows().map((row) => decodeURIComponent(boxOf(row).value));
  localStorage.setItem(CLIPBOARD, JSON.stringify({ action, address, paths }));
  toast(`Open a folder, and press Ctrl-V to ${action} ${paths.length === 1 ? "it" : `these ${paths.length}`} there.`);
}

function paste() {
  const kept = JSON.parse(localStorage.getItem(CLIPBOARD));
  if (!kept) return toast("First choose files, and press Ctrl-C or Ctrl-X.");
  // The dialog says what goes where, since the files may have been chosen long ago.
  const values = { paths: JSON.stringify(kept.paths), to: fullPath, to_cluster: cluster };
  htmx.ajax("POST", `${kept.address}${kept.action}/`, { source: dialog, target: dialog, values });
}

function jumpToTyped(letter, index) {
  const goesOn = performance.now() - typed.at < TYPING_MILLISECONDS;
  typed = { text: (goesOn ? typed.text : "") + letter.toLowerCase(), at: performance.now() };
  const start = Math.max(goesOn ? index : index + 1, 0);
  const ordered = [...rows().slice(start), ...rows().slice(0, start)];
  const found = ordered.find((row) => linkOf(row).textContent.trim().toLowerCase().startsWith(typed.text));
  if (found) moveTo(rows().indexOf(found));
}

function commandFor(event, row) {
  const index = rows().indexOf(row);
  const step = (by) => () => moveTo(row ? index + by : 0, row, event.shiftKey);
  if (event.ctrlKey || event.metaKey) {
    return {
      a: () => choose(() => true),
      c: getSelection().isCollapsed && (() => withChosen(row, () => remember("copy"))),
      x: () => withChosen(row, () => remember("move")),
      v: paste,
      ArrowUp: () => press("#parent-folder"),
    }[event.key];
  }
  if (event.altKey) return event.key === "ArrowUp" && (() => press("#parent-folder"));
  const commands = {
    ArrowDown: step(1),
    ArrowUp: step(-1),
    PageDown: row && step(ROWS_IN_A_STEP),
    PageUp: row && step(-ROWS_IN_A_STEP),
    Home: row && step(-Infinity),
    End: row && step(Infinity),
    " ": row && event.target.matches("a") && (() => boxOf(row).click()),
    Enter: row && event.target.matches("input") && (() => linkOf(row).click()),
    Backspace: () => press("#parent-folder"),
    Delete: () => withChosen(row, () => press("#delete-chosen")),
    F2: row && (() => press("[data-rename]", row)),
    Escape: () => choose(() => false),
    "/": document.querySelector("#type-path") && (() => press("#type-path")),
  };
  if (event.key in commands) return commands[event.key];
  return event.key.length === 1 && (() => jumpToTyped(event.key, index));
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (target.id === "file-search" && event.key === "ArrowDown") {
    event.preventDefault();
    return moveTo(0);
  }
  const isFree = target === document.body && !document.querySelector(".viewer");
  if (dialog.open || !event.key || !(isFree || target.closest("#files tbody, #choose-page"))) return;
  const command = commandFor(event, target.closest("#files tbody tr"));
  if (!command) return;
  event.preventDefault();
  command();
});

// The list is one stop for Tab, and the arrows move inside it.
function keepOneTabStop() {
  const links = rows().map(linkOf);
  const stop = links.find((link) => link === document.activeElement) ?? links.find((link) => link.ariaCurrent) ?? links[0];
  for (const link of links) link.tabIndex = link === stop ? 0 : -1;
}
for (const name of ["htmx:afterSwap", "focusin"]) document.querySelector("#listing").addEventListener(name, keepOneTabStop);
keepOneTabStop();
