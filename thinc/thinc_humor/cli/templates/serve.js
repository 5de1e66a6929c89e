// Every history entry of the tab has its input in sessionStorage. A result is displayed only while the text areas
// hold the input that it was requested for: typing removes the result and starts a new entry.
const form = document.querySelector("form");
const resultElement = document.querySelector("#answer");
const statusElement = document.querySelector("[role=status]");
const textAreas = [...form.querySelectorAll("textarea")];
let requestController = new AbortController();

const readInput = () => ({ ...Object.fromEntries(textAreas.map((area) => [area.name, area.value])), suggest: form.suggest.checked });
const loadEntry = () => JSON.parse(sessionStorage.getItem(history.state));
const createEntryKey = () => `${Date.now()} ${Math.random()}`;

function clearResult() {
  requestController.abort();
  resultElement.replaceChildren();
  statusElement.textContent = "";
}

function saveEntry(isSubmitted) {
  const previous = loadEntry();
  const isUnchanged = JSON.stringify(previous?.input) === JSON.stringify(readInput());
  if (previous?.isSubmitted && !isUnchanged) history.pushState(createEntryKey(), "");
  sessionStorage.setItem(history.state, JSON.stringify({ input: readInput(), isSubmitted }));
}

function showError(message) {
  const paragraph = Object.assign(document.createElement("p"), { className: "note", role: "alert", textContent: message });
  resultElement.replaceChildren(paragraph);
}

async function requestResult() {
  clearResult();
  const { signal } = (requestController = new AbortController());
  statusElement.textContent = "Reading the text";
  try {
    const response = await fetch("/", { method: "POST", body: new URLSearchParams(new FormData(form)), signal });
    const body = await response.text();
    if (signal.aborted) return;
    const result = new DOMParser().parseFromString(body, "text/html").querySelector("#answer");
    if (response.headers.get("Content-Type").includes("json")) showError(JSON.parse(body).error);
    else resultElement.replaceChildren(...result.childNodes);
    colorTokens();
    resultElement.firstElementChild.querySelector(".answer")?.scrollIntoView({ block: "nearest" });
  } catch {
    if (signal.aborted) return;
    showError("The server did not respond. Your text is still here: try again once the server is running.");
  }
  statusElement.textContent = "";
}

function restoreEntry() {
  if (history.state === null) history.replaceState(createEntryKey(), "");
  const entry = loadEntry();
  if (!entry?.input) return saveEntry(resultElement.children.length > 0);
  for (const area of textAreas) area.value = entry.input[area.name] ?? "";
  form.suggest.checked = entry.input.suggest;
  entry.isSubmitted ? requestResult() : clearResult();
}

form.addEventListener("input", () => {
  clearResult();
  saveEntry(false);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  saveEntry(true);
  requestResult();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
for (const button of document.querySelectorAll(".examples button")) {
  button.addEventListener("click", () => {
    if (textAreas.some((area) => area.value)) history.pushState(createEntryKey(), ""); // Back restores the typed input.
    for (const area of textAreas) area.value = button.dataset[area.name] ?? "";
    form.requestSubmit();
  });
}
addEventListener("popstate", restoreEntry);
restoreEntry();
