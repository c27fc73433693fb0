// Colours Python here, because doing it for each student would cost more than grading them.
const token = new RegExp([
  /(?<comment>#.*)/,
  /(?<string>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)/,
  /\b(?<keyword>and|as|assert|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)\b/,
  /\b(?<literal>None|True|False|\d[\w.]*)/,
].map(part => part.source).join("|"), "g");

for (const run of document.querySelectorAll(".python")) {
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
