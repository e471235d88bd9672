// The box that searches a terminal's scrollback.

const form = document.querySelector("#terminal-search");
const { text: field, count, close } = form.elements;

const decorations = {
  matchBorder: "#b8860b",
  matchOverviewRuler: "#b8860b",
  activeMatchBorder: "#e8590c",
  activeMatchColorOverviewRuler: "#e8590c",
};

let screen = null;
let subscription = null;

export function openSearch(searched) {
  closeSearch();
  screen = searched;
  subscription = screen.search.onDidChangeResults(({ resultIndex, resultCount }) => {
    const place = resultIndex < 0 ? "" : `${resultIndex + 1} of `;
    count.value = resultCount ? `${place}${resultCount}${resultCount >= 1000 ? "+" : ""}` : "None";
  });
  form.hidden = false;
  field.focus();
  field.select();
}

export function closeSearch() {
  subscription?.dispose();
  screen?.search.clearDecorations();
  screen = subscription = null;
  form.hidden = true;
  count.value = "";
}

// The newest output is at the bottom, so a search goes upwards.
function find({ isLater = false, incremental = false } = {}) {
  screen.search[isLater ? "findNext" : "findPrevious"](field.value, { decorations, incremental });
  if (!field.value) count.value = "";
}

function backToTerminal() {
  screen.xterm.clearSelection(); // With a selection, Ctrl-C would copy and not interrupt.
  screen.xterm.focus();
  closeSearch();
}

field.addEventListener("input", () => find({ incremental: true }));
close.addEventListener("click", backToTerminal);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  find({ isLater: event.submitter?.name === "next" });
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Escape") backToTerminal();
  else if (event.key === "Enter" && event.shiftKey) find({ isLater: true });
  else return;
  event.preventDefault();
});
