// Sorts, searches and pages the table. Only one page of rows is in the document at a time.
// What is shown is kept in the address, so that it survives opening a student and going back.
const PAGE_SIZE = 100;
const [search, chosen, count, previous, next] =
  ["search", "chosen", "count", "previous", "next"].map(id => document.getElementById(id));
const body = document.querySelector("tbody");
const headers = [...document.querySelectorAll("thead th")];
const mistakeTitles = [...document.querySelectorAll("[data-mistake]")].map(button => button.textContent);
const collator = new Intl.Collator(undefined, { numeric: true });

// Letters that Unicode does not take apart into a plain one and an accent.
const PLAIN = { ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", ŧ: "t", ŋ: "n", ə: "e", þ: "th", ß: "ss", æ: "ae", œ: "oe" };
const plain = text => text.normalize("NFKD").toLowerCase().replace(/[\p{M}'’]/gu, "").replace(/[^ -~]/g, c => PLAIN[c] ?? c);
const wordsOf = text => plain(text).match(/[\p{L}\p{N}]+/gu) ?? [];

const students = [...body.rows].map(row => {
  const mistakes = row.dataset.mistakes.split(" ").filter(Boolean).map(rank => mistakeTitles[rank]);
  const name = [...row.querySelectorAll(".who")].map(cell => cell.textContent).join(" ");
  const words = wordsOf(`${name} ${row.lastElementChild.textContent}`);
  // An email or a site's id is not on show, so only its beginning is searched.
  return { row, name, mistakes, words, ids: plain(row.dataset.also).split(" ") };
}).sort((a, b) => collator.compare(a.name, b.name));

const view = { search: "", mistake: "", column: "0", order: "ascending", start: "0" };
let sorted = students;
let matching = students;

function sort() {
  const header = headers[view.column] ?? headers[0];
  const direction = view.order === "descending" ? -1 : 1;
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
}

// Each word must begin one of the student's. Only if nobody fits may it lie inside one.
function filter() {
  const terms = wordsOf(view.search), typed = plain(view.search).trim();
  const pool = sorted.filter(student => !view.mistake || student.mistakes.includes(view.mistake));
  const fitting = fits => pool.filter(student =>
    terms.length && terms.every(term => student.words.some(word => fits(word, term))) || student.ids.some(id => id.startsWith(typed)));
  matching = fitting((word, term) => word.startsWith(term));
  if (!matching.length) matching = fitting((word, term) => word.includes(term));
  chosen.hidden = !view.mistake;
  chosen.textContent = view.mistake;
}

function showPage(size = PAGE_SIZE, start = Number(view.start) < matching.length ? Math.max(Number(view.start), 0) : 0) {
  const page = matching.slice(start, start + size);
  body.replaceChildren(...page.map(student => student.row));
  const [first, last, total] = [start + 1, start + page.length, matching.length].map(n => n.toLocaleString("en"));
  count.textContent = page.length ? `${first}–${last} of ${total}` : "No student matches.";
  previous.hidden = next.hidden = matching.length <= size;
  previous.setAttribute("aria-disabled", start === 0);
  next.setAttribute("aria-disabled", start + size >= matching.length);
}

function change(parts) {
  Object.assign(view, { start: 0 }, parts);
  history.replaceState(null, "", `#${new URLSearchParams(view)}`);
  if ("order" in parts) sort();
  filter();
  showPage();
}

const toTable = () => document.getElementById("students").scrollIntoView();

function choose(mistake) {
  search.value = "";
  change({ mistake, search: "" });
  (mistake ? chosen : search).focus();
  toTable();
}

search.addEventListener("input", () => change({ search: search.value }));
chosen.addEventListener("click", () => choose(""));
document.getElementById("find").addEventListener("click", event => {
  event.preventDefault();
  search.focus();
  toTable();
});
for (const header of headers) {
  header.addEventListener("click", () =>
    change({ column: header.cellIndex, order: header.ariaSort === "ascending" ? "descending" : "ascending" }));
}
for (const button of document.querySelectorAll("[data-mistake]")) {
  button.addEventListener("click", () => choose(button.textContent));
}
for (const [button, step] of [[previous, -PAGE_SIZE], [next, PAGE_SIZE]]) {
  button.addEventListener("click", () => {
    if (button.getAttribute("aria-disabled") === "true") return;
    change({ start: (Number(view.start) || 0) + step });
    toTable();
  });
}
addEventListener("beforeprint", () => showPage(Infinity, 0));
addEventListener("afterprint", () => showPage());

for (const [name, value] of new URLSearchParams(location.hash.slice(1))) if (name in view) view[name] = value;
search.value = view.search;
sort();
filter();
showPage();
body.classList.remove("unpaged");

// A table that is too wide scrolls in a box, to whose top its header sticks. Otherwise the window's top serves.
const scroller = document.querySelector(".scroller");
new ResizeObserver(() => requestAnimationFrame(() => {
  const isWide = scroller.firstElementChild.offsetWidth > scroller.offsetWidth;
  scroller.classList.toggle("fits", !isWide);
})).observe(document.body);
