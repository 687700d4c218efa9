// A key presses the control that names it, and Escape leaves a field.
addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const control = [...document.querySelectorAll("[data-key]")].find((each) => `Key${each.dataset.key}` === event.code);
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});
// Live parts are renewed in place, so that the focus stays where it is.
if (document.querySelector("[data-live]")) {
  setInterval(async () => {
    const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (next) part.replaceChildren(...next.childNodes);
    }
  }, 3000);
}
