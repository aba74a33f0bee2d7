addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, input[type=text]");
  if (event.key === "Escape" || (event.key === "Enter" && event.target.matches("input"))) {
    // Enter in a field would submit the form with its first button, which is a decision.
    event.preventDefault();
    document.activeElement.blur();
    return;
  }
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const controls = [...document.querySelectorAll("[data-key]")];
  const control = controls.find((element) => element.dataset.key === key);
  if (!control) return;
  event.preventDefault();
  if (control.matches("textarea, input")) {
    control.focus();
    control.scrollIntoView({ block: "center" });
  } else {
    control.click();
  }
});

// Unsaved edits are kept for each candidate, so that a reload or a model query loses none.
const draftForm = document.querySelector("form[data-draft-key]");
if (draftForm) {
  const key = draftForm.dataset.draftKey;
  const fields = [...draftForm.querySelectorAll("input[type=checkbox], input[type=text]")];
  const getProperty = (field) => (field.type === "checkbox" ? "checked" : "value");
  const draft = JSON.parse(sessionStorage.getItem(key) ?? "[]");
  draft.forEach((value, index) => (fields[index][getProperty(fields[index])] = value));
  draftForm.addEventListener("input", () => {
    sessionStorage.setItem(key, JSON.stringify(fields.map((field) => field[getProperty(field)])));
  });
}

const currentLink = document.querySelector("nav [aria-current]");
if (currentLink) {
  const list = currentLink.closest("ol");
  list.scrollTop = currentLink.offsetTop - list.clientHeight / 2;
}
