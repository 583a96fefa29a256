// The page can be read, printed and downloaded from without this script.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const on = (selector, act) =>
  all(selector).forEach((each) => each.addEventListener("click", (event) => act(each, event)));
document.body.classList.add("scripted");

// Copying. A cell's `data-text` is what a spreadsheet or a program reads, such as 1e6.
function asText(table, isWanted = () => true) {
  const cellsOf = (row) => all(":scope > :not(.label, [hidden])", row).filter(isWanted);
  const lines = all("tr:not([hidden])", table).map(cellsOf).filter((cells) => cells.length);
  const textOf = (cell) => cell.dataset.text ?? cell.textContent;
  return lines.map((cells) => cells.map(textOf).join("\t")).join("\n");
}

function copy(button, text) {
  // Unlike navigator.clipboard, this also works over plain http and in a notebook's frame.
  const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
  field.style.cssText = "position: fixed; top: 0; opacity: 0";
  document.body.append(field);
  field.select();
  button.dataset.title ??= button.textContent;
  button.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
  field.remove();
  button.focus();
  setTimeout(() => (button.textContent = button.dataset.title), 1500);
}

on("[data-copy=table]", (button) =>
  copy(button, asText(button.closest(".table").querySelector("table"))));
on("[data-copy=text]", (button) => copy(button, button.previousElementSibling.textContent));
on("[data-copy=file]", (button) => {
  const bytes = atob(button.previousElementSibling.href.split(",")[1]);
  copy(button, new TextDecoder().decode(Uint8Array.from(bytes, (each) => each.charCodeAt(0))));
});
document.addEventListener("copy", (event) => {
  const selection = getSelection();
  const touches = (node) => selection.containsNode(node, true);
  const [table, ...others] = all("table").filter(touches);
  const isInside = [selection.anchorNode, selection.focusNode].every((end) => table?.contains(end));
  const cells = isInside && !others.length ? all("th, td", table).filter(touches) : [];
  if (cells.length > 1 || cells[0]?.dataset.text) {
    const isWanted = (cell) =>
      touches(cell) || (cell.matches(".key") && touches(cell.parentNode.firstElementChild));
    event.clipboardData.setData("text/plain", asText(table, isWanted));
    event.preventDefault();
  }
});

// The image that is shown is not stored a second time for its link.
for (const link of all("a[data-shown]")) link.href = link.closest("figure").querySelector("img").src;

on("[data-figure]", (button) => {
  for (const other of all("[data-figure]")) {
    other.setAttribute("aria-pressed", other === button);
    document.getElementById(other.dataset.figure).classList.toggle("away", other !== button);
  }
});
all("[data-figure]")[0]?.click();

// Filtering. A mark `2:5` in `data-at` says that variable 2 has its value 5.
function filter(form) {
  const chosen = all("select", form).filter((select) => select.value);
  const isOther = (mark) =>
    chosen.some(({ name, value }) => mark.startsWith(`${name}:`) && mark !== `${name}:${value}`);
  for (const each of all("[data-at]")) each.hidden = each.dataset.at.split(" ").some(isOther);
  for (const box of all(".table")) {
    const [shown, total] = ["tbody tr:not([hidden])", "tbody tr"].map((s) => all(s, box).length);
    const estimators = all("thead [data-at]", box);
    box.hidden ||= estimators.length > 0 && estimators.every((column) => column.hidden);
    const note = `The filter leaves ${shown} of ${total} rows.`;
    box.querySelector(".filtered").textContent = shown < total ? note : "";
  }
}
for (const form of all(".filters")) {
  form.addEventListener("change", () => filter(form));
  form.addEventListener("reset", () => setTimeout(filter, 0, form));
  addEventListener("pageshow", () => filter(form)); // A browser restores the choices on its own.
}

const watcher = new ResizeObserver(() => {
  for (const box of all(".scroll")) {
    box.classList.toggle("fits", [...box.children].every((c) => c.offsetWidth <= box.clientWidth));
  }
  for (const form of all(".filters")) {
    const height = getComputedStyle(form).position === "sticky" ? form.offsetHeight : 0;
    form.parentNode.style.setProperty("--filters", `${height}px`);
  }
});
all(".scroll, .scroll > *, .filters").forEach((each) => watcher.observe(each));

on("a[href^='#']", (link, event) => {
  const target = document.getElementById(decodeURIComponent(link.hash.slice(1)));
  target.querySelector(":scope > details")?.setAttribute("open", "");
  if (location.href === "about:srcdoc") { // In a notebook's frame, the link would load the notebook.
    event.preventDefault();
    target.scrollIntoView();
  }
});
