
const root = document.documentElement;
const pageData = JSON.parse(document.getElementById("decisions").textContent);
const cards = [...document.querySelectorAll(".card")];

function extractText(item) {
  const finding = pageData.findings[item.id];
  if (finding) return `${finding.label}/${finding.concepts.join(" ")} ${item.querySelector(".id code").textContent}`;
  return (item.querySelector("summary") ?? item).textContent;
}

new Decisions(pageData, cards);
const listings = [...document.querySelectorAll(".listing:has(.items)")].map((section) => new Listing(section, extractText));
root.classList.add("live");

function navigateTo(id) {
  for (const listing of listings) listing.revealItem(id);
  const target = document.getElementById(id);
  if (!target) return;
  if (target.matches("details")) target.open = true;
  const handle = target.querySelector("summary, h2");
  if (handle?.matches("h2")) handle.tabIndex = -1;
  handle?.focus({ preventScroll: true });
  target.scrollIntoView();
}

function copyCommand(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // The Clipboard API is blocked in a notebook's sandboxed frame.
  if (!document.execCommand("copy")) return;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function moveFocus(offset) {
  const shown = [...document.querySelectorAll(".card")];
  const index = shown.indexOf(document.activeElement.closest(".card"));
  shown[Math.max(index + offset, 0)]?.querySelector("summary").focus();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) {
    event.preventDefault(); // in a notebook's frame the link would load the notebook itself
    navigateTo(link.getAttribute("href").slice(1));
  }
  if (event.target.matches("[data-copy]")) copyCommand(event.target);
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const item = event.target.closest(".card") ?? event.target.closest(".listing").querySelector(".item");
    item?.querySelector("summary")?.focus();
    return;
  }
  const action = { "/": () => document.querySelector("[type=search]")?.focus(), j: () => moveFocus(1), k: () => moveFocus(-1) };
  if (!Object.hasOwn(action, event.key)) return;
  event.preventDefault();
  action[event.key]();
});

document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
});

// Expand all listed items for printing.
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details:not([open])")];
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});

if (location.hash) navigateTo(location.hash.slice(1));
