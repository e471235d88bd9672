// Keeps a list's filters and page number in the URL. Links and fields that are marked data-stay
// change the URL and refresh their region without loading the page. With data-stay="replace" no
// step is added to the history, and with data-stay="load" the page is loaded. A link with
// data-shows="ID" then brings that element into view, and gives it the focus if the link is not in it.

const TYPING_MILLISECONDS = 200;

const withoutHash = () => location.pathname + location.search;
const typing = new Map();
let shown = withoutHash();
let lastUsed = null;

export function setAddress(address, { replace }) {
  const isSame = address.search === location.search;
  history[replace || isSame ? "replaceState" : "pushState"](null, "", address);
  shown = withoutHash();
}

function stay(control, address, { replace }) {
  setAddress(address, { replace });
  lastUsed = control;
  const region = control.closest("[data-live]") ?? document.querySelector("[data-live][hx-get='']");
  region.ariaBusy = "true";
  htmx.trigger(region, "refresh");
  return region;
}

// A request that a newer one has replaced fires none of these events, so its region stays busy
// until the newer one ends.
for (const name of ["htmx:afterOnLoad", "htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(name, ({ target }) => target.removeAttribute("aria-busy"));
}

function put(address, field) {
  if (field.value) address.searchParams.set(field.name, field.value);
  else address.searchParams.delete(field.name);
}

function isChanged(field) {
  if (field instanceof HTMLInputElement) return field.value !== field.defaultValue;
  return field.value !== (field.querySelector("[selected]") ?? field.options[0])?.value;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const address = new URL(link.href);
  // The link was rendered before the latest typing, so the fields' present values are added to it.
  for (const field of document.querySelectorAll("[data-stay][name]")) {
    clearTimeout(typing.get(field));
    if (isChanged(field)) put(address, field);
  }
  const region = stay(link, address, { replace: link.dataset.stay === "replace" });
  const { shows } = link.dataset;
  if (shows || link.closest(".pager")) {
    const show = () => (shows ? showPart(document.getElementById(shows)) : showTop(region));
    region.addEventListener("htmx:afterSwap", show, { once: true });
  }
});

function showPart(part) {
  if (!part) return;
  if (!part.contains(document.activeElement)) part.focus({ preventScroll: true });
  part.scrollIntoView({ block: "nearest" });
}

function showTop(region) {
  region.querySelector(".files")?.scrollTo(0, 0);
  if (region.getBoundingClientRect().top < 0) region.scrollIntoView();
}

document.addEventListener("input", ({ target: field }) => {
  if (!field.matches("[data-stay]")) return;
  const isText = field instanceof HTMLInputElement;
  const apply = () => {
    const address = new URL(location.href);
    for (const name of ["page", "node_page", "open"]) address.searchParams.delete(name);
    put(address, field);
    if (field.dataset.stay === "load") location.assign(address);
    else stay(field, address, { replace: isText && field === lastUsed });
  };
  clearTimeout(typing.get(field));
  if (isText) typing.set(field, setTimeout(apply, TYPING_MILLISECONDS));
  else apply();
});

// Fields keep what was typed into them, so going back must reload the page. A link to an anchor on
// the same page fires popstate too, and is ignored.
addEventListener("popstate", () => {
  if (withoutHash() !== shown) location.reload();
});

// The form of a date menu changes the dates in the address, and keeps the other filters.
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-dates]")) return;
  event.preventDefault();
  const { from, to } = event.target.elements;
  if (to.value && to.value < from.value) {
    to.setCustomValidity("The last day cannot be before the first.");
    to.reportValidity();
    to.form.addEventListener("input", () => to.setCustomValidity(""), { once: true });
    return;
  }
  const address = new URL(location.href);
  for (const name of ["page", "open", "range"]) address.searchParams.delete(name);
  for (const field of [from, to]) put(address, field);
  location.assign(address);
});
