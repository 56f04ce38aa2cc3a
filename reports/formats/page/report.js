"use strict";

const SHOWN_DISAGREEMENTS = 25;

// Rows move only within their section, so quoted rows never mix with measured ones. Dashes go last.
function sortTable(header) {
  const table = header.closest("table");
  const numeric = header.classList.contains("figure");
  const current = header.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : numeric;
  table.querySelectorAll("[aria-sort]").forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const compare = (rowA, rowB) => {
    const [a, b] = [rowA, rowB].map((row) => row.cells[header.cellIndex]);
    if (numeric && !(a.dataset.value && b.dataset.value)) return !a.dataset.value - !b.dataset.value;
    const order = numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
    return descending ? -order : order;
  };
  for (const body of table.tBodies) {
    body.append(...[...body.rows].filter((row) => !row.classList.contains("heading")).sort(compare));
  }
}

function showDisagreements(section, data) {
  const [a, b] = [...section.querySelectorAll("select")].map((select) => data.rows[select.selectedIndex]);
  const gap = (measure, index) => Math.abs(a[measure][index] - b[measure][index]);
  const disputed = [...data.queries.keys()].filter((index) => gap("score", index) > 0);
  disputed.sort((x, y) => gap("score", y) - gap("score", x) || gap("mrr", y) - gap("mrr", x));
  const won = disputed.filter((index) => a.score[index] > b.score[index]).length;
  section.querySelector("output").textContent = `A is better on ${won} queries, and B on ${disputed.length - won}.`;
  const body = section.querySelector("tbody");
  body.replaceChildren();
  for (const index of disputed.slice(0, SHOWN_DISAGREEMENTS)) {
    const row = body.insertRow();
    const found = [a, b].map((answers) => data.titles[answers.first[index]] ?? "–");
    for (const text of [...data.queries[index], ...found]) row.insertCell().textContent = text;
    for (const answers of [a, b]) {
      Object.assign(row.insertCell(), { className: "figure", textContent: answers.score[index].toFixed(0) });
    }
  }
}

for (const header of document.querySelectorAll(".sortable thead th")) {
  header.tabIndex = 0;
  header.addEventListener("click", () => sortTable(header));
  header.addEventListener("keydown", (event) => event.key === "Enter" && sortTable(header));
}

for (const section of document.querySelectorAll(".disagreements")) {
  const data = JSON.parse(section.querySelector("script").textContent);
  section.addEventListener("change", () => showDisagreements(section, data));
  showDisagreements(section, data);
}
