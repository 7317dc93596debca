// Filters, deep links and Copy buttons. Without script the page still shows everything.
"use strict";
const form = document.getElementById("filters");
const fields = form.elements;
const FILTERS = ["search", "status", "level"];

// A rule is found by its own text and by that of its failure. The frames of a pass would match almost any search.
function searchText(rule) {
  const card = document.getElementById(`expected-${rule.id}`) ?? document.getElementById(`failure-${rule.id}`);
  const parts = [...rule.querySelectorAll("summary, dd:not(.evidence)"), ...(card ? [card] : [])];
  return parts.map((node) => node.textContent).join(" ").toLowerCase();
}
const rules = [...document.querySelectorAll(".rule")].map((node) => [node, searchText(node)]);

// The filters are kept with the history entry, so that Back and Reload bring back both the form and the list.
function filter(values = {}) {
  for (const name of FILTERS) if (fields[name].value !== (values[name] ?? "")) fields[name].value = values[name] ?? "";
  const words = fields.search.value.toLowerCase().split(/\s+/);
  const has = (node, name) => !values[name] || node.dataset[name].split(" ").includes(values[name]);
  for (const [node, text] of rules) {
    node.hidden = !(has(node, "status") && has(node, "level") && words.every((word) => text.includes(word)));
  }
  for (const area of document.querySelectorAll(".area")) area.hidden = !area.querySelector(".rule:not([hidden])");
  fields.shown.value = `${rules.filter(([node]) => !node.hidden).length} of ${rules.length}`;
  fields.clear.disabled = FILTERS.every((name) => !values[name]);
  history.replaceState(values, "");
}
const entered = () => Object.fromEntries(FILTERS.map((name) => [name, fields[name].value]));

// Ids are plain ASCII, so the fragment needs no decoding.
function reveal(fragment) {
  const id = fragment.slice(1);
  const found = document.getElementById(id) ?? document.getElementById(id.toUpperCase());
  const target = found?.closest(".rule") ?? found;
  filter(target?.closest("[hidden]") ? {} : entered());
  target?.closest("details")?.setAttribute("open", "");
  target?.scrollIntoView();
}

function show() {
  if (history.state) filter(history.state);
  else reveal(location.hash);
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  // A page that is served over plain HTTP has no clipboard object, and a browser may refuse it.
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied || document.execCommand("copy") ? "Copied" : "Selected";
}

// Folded parts are opened for printing, and closed again after.
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll(".fold:not([open])")];
  for (const node of opened) node.open = true;
});
addEventListener("afterprint", () => opened.forEach((node) => (node.open = false)));

form.addEventListener("input", () => filter(entered()));
form.addEventListener("submit", (event) => event.preventDefault());
fields.clear.addEventListener("click", () => {
  filter();
  fields.search.focus();
});
addEventListener("popstate", show);
addEventListener("pageshow", show);
addEventListener("click", (event) => {
  if (event.target.matches(".copy")) copy(event.target);
  else if (event.target.closest("a")?.getAttribute("href") === location.hash) reveal(location.hash);
});
addEventListener("focusout", (event) => {
  if (event.target.matches?.(".copy")) event.target.textContent = "Copy";
});
for (const node of document.querySelectorAll("#filters, .copy")) node.hidden = false;
