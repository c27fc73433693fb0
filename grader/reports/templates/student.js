// Colours Python here, because doing it for each student would cost more than grading them.
const token = new RegExp([
  /(?<comment>#.*)/,
  /(?<string>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)/,
  /\b(?<keyword>and|as|assert|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)\b/,
  /\b(?<literal>None|True|False|\d[\w.]*)/,
].map(part => part.source).join("|"), "g");

function colour(root) {
  for (const run of root.querySelectorAll(".python")) {
    const text = run.textContent;
    if (text.length > 100000) continue;
    let end = 0;
    run.textContent = "";
    for (const match of text.matchAll(token)) {
      const span = document.createElement("span");
      span.className = Object.keys(match.groups).find(kind => match.groups[kind]);
      span.textContent = match[0];
      run.append(text.slice(end, match.index), span);
      end = match.index + match[0].length;
    }
    run.append(text.slice(end));
  }
}
colour(document);

// A Copy button selects the text before it, so that Ctrl+C works where a site withholds the clipboard.
addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  const source = target.previousElementSibling;
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = "On the clipboard";
  } catch {
    target.textContent = "Selected: press Ctrl+C or ⌘C";
  }
});

// On paper long lines wrap, so each needs its number beside it and not in a column of its own.
addEventListener("beforeprint", () => {
  for (const listing of document.querySelectorAll(".listing")) {
    const lines = document.createElement("ol");
    lines.className = "printed";
    for (const line of listing.lastElementChild.textContent.split("\n")) {
      lines.appendChild(document.createElement("li")).textContent = line || " ";
    }
    listing.before(lines);
  }
});
addEventListener("afterprint", () => document.querySelectorAll(".printed").forEach(each => each.remove()));
