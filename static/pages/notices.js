// Shows the user a message in one of three ways: as a toast, in the banner, or in a dialog.

export const dialog = document.querySelector("#dialog");
const toasts = document.querySelector("#toasts");
const banner = document.querySelector("#connection");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function dismissLater(toast) {
  const readingTime = 4000 + 60 * toast.textContent.length;
  setTimeout(() => (toast.matches(":hover") ? dismissLater(toast) : toast.remove()), readingTime);
}
[...toasts.children].forEach(dismissLater);

export function toast(message, { isProblem = false } = {}) {
  const made = element("p", { className: isProblem ? "toast bad" : "toast" }, message);
  [...toasts.children].find((old) => old.textContent === message)?.remove();
  toasts.append(made);
  dismissLater(made);
}

// Several regions can fail for the same reason, and the banner then shows that reason once.
const bannerMessages = new Map();

let bannerText = "";

// Sets or clears one source's message. A message with a button is shown before any other, because
// it tells the user what to do.
export function setBanner(source, message, { button } = {}) {
  bannerMessages.set(source, { text: message, button });
  for (const [each, { text }] of bannerMessages) {
    if (!text || !each.isConnected) bannerMessages.delete(each);
  }
  const messages = [...bannerMessages.values()];
  const shown = messages.find((each) => each.button) ?? messages[0] ?? { text: "" };
  if (bannerText === shown.text) return;
  bannerText = shown.text;
  const notice = element("p", { className: "notice warning" }, shown.text, shown.button ?? "");
  banner.replaceChildren(shown.text && notice);
}

export function focusBanner() {
  banner.querySelector("button")?.focus();
}

// Asks for confirmation in a dialog, and resolves to whether the user pressed the `verb` button.
export async function ask(title, text, verb) {
  const no = element("button", { className: "button", value: "no" }, "Cancel");
  const yes = element("button", { className: "button danger", value: "yes" }, verb);
  return (await showDialog(title, text, no, yes)) === "yes";
}

// Offers the labels of `choices`, and resolves to the key of the one that was pressed, if any.
export function choose(title, text, choices) {
  const buttons = Object.entries({ "": "Cancel", ...choices });
  return showDialog(title, text, ...buttons.map(([value, label]) => element("button", { className: "button", value }, label)));
}

// Shows a message in a dialog, and resolves once the user has closed it.
export function tell(title, text, verb) {
  return showDialog(title, text, element("button", { className: "button strong" }, verb));
}

function showDialog(title, text, ...choices) {
  const buttons = element("div", { className: "dialog-buttons" }, ...choices);
  const heading = element("h2", { id: "dialog-title" }, title);
  dialog.replaceChildren(
    element("form", { method: "dialog" }, heading, element("p", {}, text), buttons),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true });
  });
}
