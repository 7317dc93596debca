const search = document.getElementById("search");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  for (const section of document.querySelectorAll("#matrix tbody")) {
    const before = shown;
    for (const row of section.querySelectorAll(".row")) {
      const text = `${row.firstElementChild.textContent} ${row.lastElementChild.textContent}`.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
      if (!row.hidden) shown += 1;
    }
    section.hidden = shown === before;
  }
  document.getElementById("found").textContent = words.length ? `${shown} found` : "";
}

search.addEventListener("input", filter);
// Going back restores the field's text without an input event.
addEventListener("pageshow", () => setTimeout(filter));
