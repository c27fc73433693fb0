// Sorts, searches and pages the table. Only one page of rows is in the document at a time.
const PAGE_SIZE = 100;
const [search, chosen, count, previous, next] =
  ["search", "chosen", "count", "previous", "next"].map(id => document.getElementById(id));
const body = document.querySelector("tbody");
const headers = [...document.querySelectorAll("thead th")];
const mistakeButtons = [...document.querySelectorAll("[data-mistake]")];
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const students = [...body.rows].map(row => {
  const mistakes = row.dataset.mistakes.split(" ").filter(Boolean);
  const name = row.firstElementChild.textContent;
  const titles = mistakes.map(rank => mistakeButtons[rank].textContent);
  const words = folded([name, row.lastElementChild.textContent, row.dataset.also, ...titles].join(" "));
  return { row, name, mistakes, words };
}).sort((a, b) => collator.compare(a.name, b.name));

let sorted = students;
let matching = students;
let mistake = null;
let start = 0;

function showPage(from) {
  start = from;
  const page = matching.slice(start, start + PAGE_SIZE);
  body.replaceChildren(...page.map(student => student.row));
  const [first, last, total] = [start + 1, start + page.length, matching.length].map(n => n.toLocaleString("en"));
  count.textContent = page.length ? `${first}–${last} of ${total}` : "No student matches.";
  previous.hidden = next.hidden = matching.length <= PAGE_SIZE;
  previous.setAttribute("aria-disabled", start === 0);
  next.setAttribute("aria-disabled", start + PAGE_SIZE >= matching.length);
}

function filter() {
  const terms = folded(search.value).split(/\s+/);
  matching = sorted.filter(student =>
    (mistake === null || student.mistakes.includes(mistake)) && terms.every(term => student.words.includes(term)));
  showPage(0);
}

function sortBy(header) {
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of headers) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction === 1 ? "ascending" : "descending");
  const numeric = header.classList.contains("number");
  const compare = numeric ? (a, b) => a - b : collator.compare;
  const keyed = students.map(student => {
    const text = student.row.cells[header.cellIndex].textContent;
    const key = numeric ? parseFloat(text) : text;
    return { student, key, blank: numeric ? Number.isNaN(key) : !key };
  });
  // Blanks come last either way: a student who was not graded does not have the lowest score.
  keyed.sort((a, b) => a.blank || b.blank ? a.blank - b.blank : direction * compare(a.key, b.key));
  sorted = keyed.map(item => item.student);
  filter();
}

function choose(button) {
  mistake = button ? button.dataset.mistake : null;
  chosen.hidden = !button;
  chosen.textContent = button ? button.textContent : "";
  search.value = "";
  filter();
  (button ? chosen : search).focus();
  document.getElementById("students").scrollIntoView();
}

search.addEventListener("input", filter);
chosen.addEventListener("click", () => choose(null));
for (const header of headers) header.addEventListener("click", () => sortBy(header));
for (const button of mistakeButtons) button.addEventListener("click", () => choose(button));
for (const [button, step] of [[previous, -PAGE_SIZE], [next, PAGE_SIZE]]) {
  button.addEventListener("click", () => {
    if (button.getAttribute("aria-disabled") === "true") return;
    showPage(start + step);
    document.getElementById("students").scrollIntoView();
  });
}
filter();
body.classList.remove("unpaged");
