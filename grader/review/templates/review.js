// Sends each form without leaving the screen, so that what a marker entered is still there if it is refused.
const one = selector => document.querySelector(selector);
const every = selector => [...document.querySelectorAll(selector)];
const REFRESH_MS = 15000;
const IDLE_MS = 5 * 60000; // after this, an open screen no longer keeps its answer from others
const SUGGESTIONS = 5;
const UNREACHABLE = "The server did not answer, so this may not be saved. It is still on the screen: try again when the server is back.";
const unfolded = new Map(); // the marker's choice for each <details>, from one answer to the next
let unsaved = false;
let lastActive = Date.now();
let fading;

function say(text) {
  one("#said").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => one("#said").textContent = "", 4000);
}

// Gives whether the marker chose to insist.
function complain(text, canInsist) {
  const dialog = one("#problem");
  one("#problem-text").textContent = text;
  one("#insist").hidden = !canInsist;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener("close", () => resolve(dialog.returnValue === "insist"), { once: true }));
}

// Gives the answer as a document with its address, or null after telling the marker why not.
async function send(address, body) {
  let response, text;
  document.body.ariaBusy = true;
  try {
    response = await fetch(address, { method: body ? "POST" : "GET", body, headers: { Accept: "text/plain" } });
    text = await response.text();
  } catch {
    response = null;
  }
  document.body.ariaBusy = null;
  if (response?.ok) return { page: new DOMParser().parseFromString(text, "text/html"), address: response.url };
  const version = response?.headers.get("Version");
  if (!await complain(response ? text : UNREACHABLE, version)) return null;
  body.set("seen", version);
  return send(address, body);
}

function showScreen({ page, address }) {
  one("main").replaceWith(page.querySelector("main"));
  document.title = page.title;
  history[address === location.href ? "replaceState" : "pushState"](null, "", address);
  scrollTo(0, 0);
  unsaved = false;
  colour(one("main"));
  prepare();
}

function prepare() {
  const address = new URL(location);
  if (address.searchParams.has("said")) say(address.searchParams.get("said"));
  for (const [id, open] of unfolded) if (document.getElementById(id)) document.getElementById(id).open = open;
  const start = document.getElementById(address.searchParams.get("at"));
  start?.scrollIntoView();
  one("main").tabIndex = -1;
  (start?.querySelector("summary") ?? one("main [autofocus]") ?? one("main")).focus({ preventScroll: true });
  showPoints();
}

// Until points are typed, the box shows what the ticked items give.
function showPoints() {
  if (!one("#mark")) return;
  const ticked = every("#rubric :checked"), { most, written } = one("#mark").dataset;
  const sum = ticked.reduce((total, item) => total + Number(item.dataset.points), Number(one("#rubric").dataset.start));
  const points = Math.min(Math.max(sum, written === undefined ? -most : 0), most);
  one("#points").placeholder = ticked.length ? Number(points.toFixed(6)) : "";
}

function showRubric(page, tickNew) {
  one("#progress").replaceWith(page.querySelector("#progress"));
  const old = one("#rubric"), fresh = page.querySelector("#rubric");
  if (old.dataset.version === fresh.dataset.version) return;
  const ticked = new Map([...old.querySelectorAll("input")].map(item => [item.value, item.checked]));
  const items = [...fresh.querySelectorAll("input")];
  const hadFocus = old.contains(document.activeElement);
  old.replaceWith(fresh);
  for (const item of items) item.checked = ticked.get(item.value) ?? (tickNew && item === items.at(-1));
  if (tickNew) one("#points").value = "";
  if (hadFocus) one("main").focus({ preventScroll: true });
  showPoints();
}

async function refresh() {
  const form = one("#mark"), version = one("#rubric")?.dataset.version;
  if (!form || Date.now() - lastActive > IDLE_MS) return;
  const response = await fetch(form.dataset.rubric).catch(() => null);
  const text = response?.ok && await response.text();
  const isCurrent = form.isConnected && !document.body.ariaBusy && version === one("#rubric").dataset.version;
  if (text && isCurrent) showRubric(new DOMParser().parseFromString(text, "text/html"), false);
}

addEventListener("submit", async event => {
  const { target: form, submitter } = event;
  if (form.method === "dialog" || submitter?.formMethod === "dialog") return;
  event.preventDefault();
  if (document.body.ariaBusy) return;
  const data = new FormData(form, submitter);
  const points = form.id === "mark" && (one("#points").value || one("#points").placeholder);
  const answer = await send(form.action, form.enctype === "multipart/form-data" ? data : new URLSearchParams(data));
  if (!answer) return;
  if (form.dataset.swap) {
    one("#item").close();
    unsaved ||= data.get("number") === "";
    showRubric(answer.page, data.get("number") === "");
    one("main").focus({ preventScroll: true });
    return;
  }
  showScreen(answer);
  if (form.id === "mark") say(data.has("remove") ? "The mark is taken away." : points ? `Saved: ${points}` : "Saved.");
  if (data.has("why")) say("Decided.");
});

async function follow(link) {
  const part = link.dataset.swap;
  if (document.body.ariaBusy || (!part && unsaved && !confirm("Leave this answer without saving?"))) return;
  const answer = await send(link.href);
  if (!answer) return;
  if (!part) return showScreen(answer);
  document.getElementById(part).replaceWith(answer.page.getElementById(part));
  colour(document.getElementById(part));
}

function editItem({ number = "", text = "", points = "" }) {
  const fields = one("#item form").elements;
  fields.number.value = number;
  fields.text.value = fields.old_text.value = text;
  fields.points.value = fields.old_points.value = points && Number(points);
  fields.delete.hidden = !number;
  one("#item").showModal();
  const first = number ? fields.points : fields.text;
  first.focus();
  first.select();
}

function commentOn(button) {
  let box = button.parentElement.nextElementSibling;
  if (!box?.matches("textarea")) {
    box = Object.assign(document.createElement("textarea"), { name: button.dataset.field, rows: 1, ariaLabel: button.ariaLabel });
    button.parentElement.after(box);
  }
  box.focus();
}

// The comments that were used before appear under whichever box is being typed in.
function suggest(box) {
  const list = one("#earlier"), words = box.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const option of list.children) {
    const text = option.textContent;
    option.hidden = text === box.value || !words.every(word => text.toLowerCase().includes(word)) || ++shown > SUGGESTIONS;
    option.ariaSelected = false;
  }
  list.hidden = !shown;
  box.removeAttribute("aria-activedescendant");
  box.after(list);
}

function reuse(option) {
  const box = option.parentElement.previousElementSibling;
  box.value = option.textContent;
  unsaved = true;
  suggest(box);
}

// Gives the element that is `step` away from `current` in a list, stopping at its ends.
const beside = (list, current, step) => list[Math.min(Math.max(list.indexOf(current) + step, 0), list.length - 1)];

function onMarkingKey(event) {
  const { key, target } = event, step = { ArrowDown: 1, ArrowUp: -1 }[key];
  const options = target.matches("textarea") ? every("#earlier:not([hidden]) li:not([hidden])") : [];
  const selected = options.find(option => option.ariaSelected === "true");
  if (step && options.length && (selected || (step === 1 && !target.value.includes("\n")))) {
    const next = step === -1 && selected === options[0] ? null : beside(options, selected, step);
    for (const option of options) option.ariaSelected = option === next;
    target.setAttribute("aria-activedescendant", next?.id ?? "");
  } else if (step && target.matches(".code-line button")) {
    beside(every(".code-line button"), target, step).focus();
  } else if (key === "Escape" && target.matches(".code-line button")) {
    one("main").focus({ preventScroll: true });
  } else if (key !== "Enter" || event.shiftKey || target.matches("a, button, summary")) {
    return;
  } else if (selected) {
    reuse(selected);
  } else if (target.matches(".lines textarea")) {
    one("main").focus({ preventScroll: true });
  } else if (!event.repeat) {
    one("#mark").requestSubmit(one("#save"));
  }
  event.preventDefault();
}

document.addEventListener("keydown", event => {
  lastActive = Date.now();
  // A key that was meant for the next answer must not change this one.
  if (document.body.ariaBusy) return event.preventDefault();
  if (one("#mark") && !one("dialog[open]") && !event.isComposing) onMarkingKey(event);
  const step = { j: 1, k: -1 }[event.key];
  if (step && isShortcut(event)) beside(every("a.item").filter(link => link.checkVisibility()), event.target, step)?.focus();
});

addEventListener("click", event => {
  lastActive = Date.now();
  const pressed = event.target.closest("a, button");
  if (!pressed) return;
  if (pressed.matches("a[data-swap]") && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    follow(pressed);
  } else if (pressed.matches(".edit")) {
    editItem(pressed.dataset);
  } else if (pressed.matches("[data-set]")) {
    for (const item of every("#rubric input")) item.checked = false;
    one("#points").value = pressed.dataset.set;
    unsaved = true;
    showPoints();
    one("main").focus({ preventScroll: true });
  } else if (pressed.matches("#to-lines")) {
    (one(".code-line.faulty button") ?? one(".code-line button")).focus();
  } else if (pressed.matches(".code-line button")) {
    commentOn(pressed);
  }
});

addEventListener("input", ({ target }) => {
  if (target.form?.id === "mark") {
    unsaved = true;
    if (target.name === "item") one("#points").value = "";
    if (target.matches("textarea")) suggest(target);
    showPoints();
  } else if (target.name === "other") {
    one("[value=join]").checked = true;
  }
});
// Choosing a decision by its number goes straight on to the reason.
addEventListener("change", ({ target }) => {
  if (target.name !== "choice" || target === document.activeElement) return;
  target.closest("details").open = true;
  target.form.elements[target.value === "join" ? "other" : "why"].focus();
});
addEventListener("focusin", ({ target }) => {
  if (target.matches("#mark textarea")) suggest(target);
  else if (one("#earlier")) one("#earlier").hidden = true;
});
addEventListener("keyup", ({ key }) => key === "Escape" && one("#earlier") && (one("#earlier").hidden = true));
addEventListener("mousedown", event => {
  // While the list is open, a click must not move the focus: that would close it, and shift the screen.
  if (!one("#earlier:not([hidden])") || !event.target.closest("#earlier li, #save")) return;
  event.preventDefault();
  if (event.target.matches("li")) reuse(event.target);
});
addEventListener("toggle", ({ target }) => target.matches("#mark details") && unfolded.set(target.id, target.open), true);
addEventListener("beforeunload", event => unsaved && event.preventDefault());
addEventListener("pageshow", showPoints); // going back restores the ticks
addEventListener("popstate", () => location.hash || location.reload());
setInterval(refresh, REFRESH_MS);
prepare();
