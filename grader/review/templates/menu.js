// A key presses the element whose data-key names it, unless the marker is typing.
const isTyping = element => element.matches("textarea, input:not([type=checkbox], [type=radio], [type=file])");
const isShortcut = event => !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey
  || event.isComposing || isTyping(event.target) || document.querySelector("dialog[open], [aria-busy]"));

// It listens on the window, so that a screen's own listener on the document comes first.
addEventListener("keydown", event => {
  if (event.key === "Escape" && isTyping(event.target) && !event.target.closest("dialog")) event.target.blur();
  if (!isShortcut(event) || event.repeat) return;
  // A digit goes by its place on the keyboard, since some layouts need Shift for it.
  const digit = event.code.match(/^Digit(\d)$/)?.[1];
  const key = digit ? `${event.shiftKey ? "Shift+" : ""}${digit}` : event.key;
  const element = [...document.querySelectorAll("[data-key]")].find(each => each.dataset.key === key);
  // Arrows belong to a group of radio buttons, and to code that scrolls sideways.
  const needsArrows = event.target.matches("[type=radio]") || event.target.matches("[tabindex='0']") && event.target.scrollWidth > event.target.clientWidth;
  if (!element || (key.startsWith("Arrow") && needsArrows)) return;
  event.preventDefault();
  if (isTyping(element)) {
    element.focus();
    if (element.matches("input")) element.select();
  } else {
    element.click();
  }
});
