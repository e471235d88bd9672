// Keeps a growing log scrolled to its end, unless the user has scrolled up or is selecting text.

const MAX_CHARACTERS = 2_000_000;
const lastAnswer = new WeakMap();

document.addEventListener("htmx:beforeSwap", ({ target, detail }) => {
  const log = target.closest(".log");
  if (!log || detail.isError) return;
  if (lastAnswer.get(log) === detail.serverResponse) {
    detail.shouldSwap = false;
    return;
  }
  lastAnswer.set(log, detail.serverResponse);
  if (log.scrollHeight - log.scrollTop - log.clientHeight > 30) return;
  const selection = getSelection();
  if (!selection.isCollapsed && log.contains(selection.anchorNode)) return;
  requestAnimationFrame(() => {
    while (log.textContent.length > MAX_CHARACTERS && log.childElementCount > 2) {
      log.firstChild.remove();
    }
    log.scrollTop = log.scrollHeight;
  });
});
