// Keeps an app's form checked against the cluster, and fills its fields from what was found there.

const SOFTWARE_SECONDS = 1;
const FREE_SECONDS = 15;
const form = document.querySelector("#launch");
const check = () => !document.hidden && htmx.trigger("#filled", "check");

function fill(id, value) {
  document.getElementById(id).value = value;
  check();
}

if (form) {
  form.addEventListener("change", ({ target }) => target.id !== "preset-name" && check());
  form.addEventListener("click", ({ target }) => {
    const chip = target.closest("[data-fill]");
    if (chip) fill(chip.dataset.fill, chip.ariaPressed === "true" ? "" : chip.value);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target.id !== "preset-name") return;
    event.preventDefault(); // It would launch.
    form.querySelector("#save-preset").click();
  });
  form.addEventListener("htmx:afterOnLoad", () => {
    const installed = form.querySelector("[data-installed]:not([data-used])");
    if (!installed) return;
    installed.dataset.used = "";
    if (!form.querySelector("#value-environment").value) fill("value-environment", installed.dataset.installed);
  });
  setInterval(() => form.querySelector("[data-awaits-software]") && check(), 1000 * SOFTWARE_SECONDS);
  // A check would take away the reason for a refusal.
  setInterval(() => form.querySelector("[role=alert]") || check(), 1000 * FREE_SECONDS);
}
