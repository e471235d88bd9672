// Uploads files one after another, and shows the progress in the #upload panel.

import { explain, send } from "./requests.js";

const findPanel = () => document.querySelector("#upload");

// Returns a message if an item is too large, or else an empty string. Each item is { path, file }.
export function whyTooLarge(items) {
  const { limit, limitText } = findPanel().dataset;
  const item = items.find(({ file }) => file?.size > Number(limit));
  return item ? `${item.path} is larger than the limit of ${limitText}.` : "";
}

// Uploads the items, and resolves to a message on what went wrong, or to an empty string.
export async function sendAll(items, addressOf, onSent) {
  const panel = findPanel();
  const bar = panel.querySelector("progress");
  const cancelling = new AbortController();
  panel.querySelector("[data-cancel]").onclick = () => cancelling.abort();
  bar.max = items.reduce((sum, { file }) => sum + (file?.size ?? 0), 0) || 1;
  panel.hidden = false;
  panel.dataset.unsaved = "Wait for the upload to finish.";

  let sent = 0;
  let problem = "";
  for (const [finished, { path, file }] of items.entries()) {
    const onProgress = ({ loaded }) => {
      bar.value = sent + loaded;
      const percent = Math.floor((100 * bar.value) / bar.max);
      const amount = `${percent}%, file ${finished + 1} of ${items.length}`;
      panel.querySelector("[data-amount]").textContent = amount;
    };
    panel.querySelector("[data-name]").textContent = path;
    onProgress({ loaded: 0 });
    const xhr = await send("PUT", addressOf(path), file, { onProgress, signal: cancelling.signal });
    if (xhr.status !== 204) {
      const reason = cancelling.signal.aborted ? "Cancelled." : `${path}: ${explain(xhr)}`;
      problem = `${reason}\n${finished} of ${items.length} were uploaded.`;
      break;
    }
    sent += file?.size ?? 0;
    onSent?.(path);
  }

  panel.hidden = true;
  panel.removeAttribute("data-unsaved");
  return problem;
}
