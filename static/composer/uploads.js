// Uploads files and folders, picked or dropped, into the folder that is shown.

import { refreshAll } from "../pages/live.js";
import { ask, toast } from "../pages/notices.js";
import { sendAll, whyTooLarge } from "../pages/upload_progress.js";
import { explain, send } from "../pages/requests.js";

const workspace = document.querySelector("#workspace");
const { address, prefix } = workspace.dataset;

const route = (name, path) => `${address}${name}/?${new URLSearchParams({ path: prefix + path })}`;
const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

// Each item is { path, file }. An empty folder has no file, and its path ends in a slash.
async function mayUpload(items) {
  const tooLarge = whyTooLarge(items);
  if (tooLarge) {
    toast(`Nothing was uploaded: ${tooLarge}`, { isProblem: true });
    return false;
  }
  const names = new Set(items.map(({ path }) => path.split("/")[0]));
  const xhr = await send("POST", route("taken", ""), JSON.stringify([...names]));
  if (xhr.status !== 200) {
    toast(explain(xhr), { isProblem: true });
    return false;
  }
  const { taken } = JSON.parse(xhr.responseText);
  if (!taken.length) return true;
  const more = taken.length > 5 ? ` and ${taken.length - 5} more` : "";
  const text = `Already here: ${taken.slice(0, 5).join(", ")}${more}.`;
  return ask("Replace files?", `${text} Files of the same name will be replaced.`, "Replace");
}

async function upload(items) {
  if (!items.length || !(await mayUpload(items))) return;
  const announce = (path) => {
    document.dispatchEvent(new CustomEvent("uploaded", { detail: prefix + path }));
  };
  const problem = await sendAll(items, (path) => route("raw", path), announce);
  if (problem) toast(problem, { isProblem: true });
  else toast(`Uploaded ${count(items.filter(({ file }) => file).length, "file")}.`);
  refreshAll();
}

async function itemsIn(entry, parent = "") {
  const path = parent + entry.name;
  if (entry.isFile) return [{ path, file: await new Promise((...settle) => entry.file(...settle)) }];
  const reader = entry.createReader();
  const items = [];
  // A directory reader returns only about a hundred entries at a time.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    for (const child of batch) items.push(...(await itemsIn(child, `${path}/`)));
  }
  return items.length ? items : [{ path: `${path}/` }];
}

// A file that is dragged out of another program may not exist on the disk, and then has no entry.
function droppedItems(item) {
  const entry = item.webkitGetAsEntry();
  if (entry) return itemsIn(entry);
  const file = item.getAsFile();
  return file ? [{ path: file.name, file }] : [];
}

let uploading = Promise.resolve();

function queue(items) {
  uploading = uploading
    .then(async () => upload(await items))
    .catch((error) => toast(`The files cannot be read: ${error.message}`, { isProblem: true }));
}

for (const button of workspace.querySelectorAll("[data-pick]")) {
  const picker = document.getElementById(button.dataset.pick);
  button.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    queue([...picker.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    picker.value = "";
  });
}

// The whole page accepts the drop, because the browser would open a file that missed the target.
for (const kind of ["dragover", "dragleave", "drop"]) {
  const handle = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    workspace.classList.toggle("is-drop-target", kind === "dragover");
    if (kind !== "drop") return;
    const found = [...event.dataTransfer.items].map(droppedItems);
    queue(Promise.all(found).then((lists) => lists.flat()));
  };
  document.addEventListener(kind, handle, { capture: true });
}
