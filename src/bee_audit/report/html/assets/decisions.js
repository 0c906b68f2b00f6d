
/** The stored decisions and those changed on the page. The download contains both. */
class Decisions {
  constructor({ stored, findings }, cards) {
    this.stored = stored;
    this.findings = findings;
    this.changed = new Map();
    this.savedToml = this.serializeToml();
    this.bar = document.getElementById("saving");
    this.bar.querySelector("button").addEventListener("click", () => this.downloadFile());
    addEventListener("beforeunload", (event) => this.serializeToml() !== this.savedToml && event.preventDefault());
    for (const card of cards) {
      this.updateTags(card);
      card.addEventListener("toggle", () => this.addControls(card), { once: true });
      if (card.open) this.addControls(card);
    }
  }

  getDecision(card) {
    return this.changed.get(card) ?? this.findings[card.id];
  }

  /** Add the decision controls when a card is first opened. */
  addControls(card) {
    const template = document.getElementById("decide");
    if (!template || card.querySelector(".decide")) return;
    const controls = template.content.firstElementChild.cloneNode(true);
    card.querySelector(".reason")?.remove();
    card.querySelector(".id").before(controls);
    const reason = controls.querySelector("input");
    reason.value = this.getDecision(card).reason;
    reason.addEventListener("input", () => this.setDecision(card, this.getDecision(card).verdict, reason.value));
    for (const button of controls.querySelectorAll("button")) {
      button.addEventListener("click", () => {
        // A second click restores the stored verdict and its reason.
        const original = this.findings[card.id];
        const verdict = this.getDecision(card).verdict === button.value ? original.verdict : button.value;
        if (verdict === original.verdict) reason.value = original.reason;
        else if (reason.value === original.reason) reason.value = "";
        this.setDecision(card, verdict, reason.value);
        if (verdict) reason.focus();
      });
    }
    this.updateBadge(card);
  }

  setDecision(card, verdict, reason) {
    const original = this.findings[card.id];
    this.changed.delete(card);
    if (verdict && (verdict !== original.verdict || reason !== original.reason)) {
      this.changed.set(card, { ...original, verdict, reason });
    }
    this.updateBadge(card);
    this.updateTags(card);
    this.showMessage("Unsaved decisions.", this.serializeToml() !== this.savedToml);
  }

  /** Set the tags that the status filter matches. */
  updateTags(card) {
    const { verdict } = this.getDecision(card);
    const status = verdict === "legitimate" ? "accepted" : card.dataset.evidenceStatus;
    card.dataset.tags = `${status} ${card.dataset.origin} ${verdict ?? "undecided"}`;
  }

  updateBadge(card) {
    const badge = card.querySelector(".decision");
    badge.className = "badge decision";
    badge.textContent = "";
    for (const button of card.querySelectorAll(".choices button")) {
      const isSelected = button.value === this.getDecision(card).verdict;
      button.setAttribute("aria-pressed", isSelected);
      if (!isSelected) continue;
      badge.classList.add(button.value);
      badge.textContent = button.textContent;
    }
  }

  showMessage(message, shown = true) {
    this.bar.querySelector("p").textContent = message;
    this.bar.hidden = !shown;
  }

  downloadFile() {
    const [cardWithoutReason] = [...this.changed].find(([, { reason }]) => !reason.trim()) ?? [];
    if (cardWithoutReason) {
      this.showMessage("Give a reason for this decision first.");
      navigateTo(cardWithoutReason.id);
      cardWithoutReason.querySelector(".decide input").focus();
      return;
    }
    this.savedToml = this.serializeToml();
    // policy/decisions_merge.py reads this comment, to restore entries that were added after the page was rendered.
    const base = JSON.stringify({ time: Date.now(), entries: this.stored }).replaceAll("\x7f", "\\u007f");
    const content = `${this.savedToml}\n# Merge base, for bee-audit: ${base}\n`;
    const href = URL.createObjectURL(new Blob([content], { type: "application/toml" }));
    Object.assign(document.createElement("a"), { href, download: "decisions.toml" }).click();
    this.showMessage("Downloaded. Put it in the run directory, or in place of your decisions file.");
  }

  /** The last decision on a concept wins, so new ones are appended. An old one is removed if a new one covers it. */
  serializeToml() {
    const changed = [...this.changed.values()];
    const replaces = (added, old) =>
      added.label === old.label && added.field === old.field && old.concepts.every((c) => added.concepts.includes(c));
    const kept = this.stored.filter((old) => !changed.some((added) => replaces(added, old)));
    // A JSON string is a TOML string, except for U+007F.
    const quoteString = (text) => JSON.stringify(text.toWellFormed()).replaceAll("\x7f", "\\u007f");
    const formatEntry = ({ label, field, concepts, verdict, reason }) => [
      "[[decision]]",
      `class = ${quoteString(label)}`,
      ...(field ? [`field = ${quoteString(field)}`] : []),
      `concepts = [${concepts.map(quoteString).join(", ")}]`,
      `verdict = ${quoteString(verdict)}`,
      `reason = ${quoteString(reason.trim())}`,
      "",
    ];
    return [...kept, ...changed].flatMap(formatEntry).join("\n");
  }
}
