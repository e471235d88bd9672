// Refreshes the regions that are marked data-follows-files whenever a file task has ended.

const activity = document.querySelector("#activity");
const pageMadeAt = Number(document.querySelector("meta[name=server-time]").content);
let lastEnd = null;

activity.addEventListener("htmx:afterSwap", () => {
  const now = activity.querySelector("[data-last-end]").dataset.lastEnd;
  // At first, a task that is listed as ended may have ended after the page was made.
  const hasChanged = lastEnd === null ? Number(now) > pageMadeAt - 2 : now !== lastEnd;
  lastEnd = now;
  if (!hasChanged) return;
  for (const region of document.querySelectorAll("[data-follows-files]")) htmx.trigger(region, "refresh");
});
