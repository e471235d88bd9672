// Checks the editor's script while the user types, and applies the fixes that the checks offer.

import { refreshAll } from "../pages/live.js";
import { element, toast } from "../pages/notices.js";
import { explain, send } from "../pages/requests.js";

const PAUSE_MILLISECONDS = 500;
const POSTPONED_MILLISECONDS = 5000;

export function keepChecking(editor, list, { goToLine, afterFix }) {
  const address = list.dataset.address;
  const [warningIcon, clearIcon] = document.querySelector("#finding-icons").content.children;
  let timer;
  let isChecking = false;
  let shown = "";

  function checkSoon() {
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE_MILLISECONDS);
  }

  // Only one request is sent at a time, however slow the cluster is.
  async function check() {
    if (isChecking) return checkSoon();
    clearTimeout(timer);
    const text = editor.getValue();
    isChecking = true;
    const xhr = await send("POST", address, text);
    isChecking = false;
    if (text !== editor.getValue()) return;
    if (xhr.status !== 200) {
      shown = "";
      editor.session.clearAnnotations();
      const message = `The script could not be checked. ${explain(xhr)}`;
      return list.replaceChildren(element("li", { className: "hint" }, message));
    }
    const { findings, note, postponed } = JSON.parse(xhr.responseText);
    if (postponed) timer = setTimeout(check, POSTPONED_MILLISECONDS);
    editor.session.setAnnotations(
      findings
        .filter(({ line }) => line)
        .map(({ line, message }) => ({ row: line - 1, text: message, type: "warning" })),
    );
    // Leaving the list unchanged keeps the focus, and keeps a screen reader quiet.
    if (xhr.responseText === shown) return;
    shown = xhr.responseText;
    list.replaceChildren(...(findings.length ? findings.map(itemFor) : [allClear()]));
    if (note) list.append(element("li", { className: "hint" }, note));
  }

  function allClear() {
    const words = element("span", {}, "No problems found.");
    return element("li", { className: "all-clear" }, clearIcon.cloneNode(true), words);
  }

  function itemFor({ line, option, message, fix }) {
    const link = element("a", { href: "../options/" }, "Job Options");
    if (line) {
      Object.assign(link, { href: `#L${line}`, textContent: `Line ${line}` });
      link.onclick = (event) => {
        event.preventDefault();
        goToLine(line);
      };
    }
    const words = element("span", {}, ...(line || option ? [link, ": "] : []), message);
    const item = element("li", {}, warningIcon.cloneNode(true), words);
    if (fix) {
      const button = element("button", { className: "button small" }, fix.label);
      button.onclick = async () => {
        button.disabled = true;
        await (fix.edits.length ? edit(fix.edits) : fixOnCluster(fix.id));
        button.disabled = false;
        editor.focus();
        check();
      };
      item.append(button);
    }
    return item;
  }

  // Applies a fix's edits so that one undo reverts all of them and nothing else.
  function edit(edits) {
    const { session } = editor;
    if (edits.some(({ line, old }) => session.getLine(line - 1) !== old)) {
      return toast("That line has changed since it was checked.");
    }
    session.markUndoGroup();
    session.mergeUndoDeltas = false;
    for (const { line, new: lines } of edits.toSorted((one, other) => other.line - one.line)) {
      if (lines.length) {
        session.replace(new ace.Range(line - 1, 0, line - 1, Infinity), lines.join("\n"));
      } else {
        session.removeFullLines(line - 1, line - 1);
      }
    }
    session.markUndoGroup();
    goToLine(edits[0].line);
  }

  async function fixOnCluster(id) {
    const xhr = await send("POST", `${address}fix/?unsaved&id=${id}`, editor.getValue());
    if (xhr.status !== 204) return toast(explain(xhr), { isProblem: true });
    refreshAll();
    await afterFix();
  }

  editor.on("change", checkSoon);
  // A file that the script needs may have been added or removed.
  for (const name of ["uploaded", "done"]) document.addEventListener(name, checkSoon);
  check();
}
