// The search reads a leading dash as "without this word", and fails on two dashes. Readers look
// for options such as --mem-per-cpu, so leading dashes are dropped as they are typed.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  const query = target.value.replace(/(^|\s)-+/g, "$1");
  if (query !== target.value) target.value = query;
});
