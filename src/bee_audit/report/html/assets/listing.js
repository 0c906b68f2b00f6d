/** A list that can be searched, filtered and sorted. Only a page of it is in the document at a time. */
class Listing {
  constructor(section, extractText) {
    this.container = section.querySelector(".items");
    this.items = [...section.querySelectorAll(".item")];
    this.search = section.querySelector("input[type=search]");
    this.filter = section.querySelector("[data-filter]");
    this.sort = section.querySelector("[data-sort]");
    this.pager = section.querySelector(".pager");
    this.extractText = extractText;
    this.searchTexts = new Map();
    this.pageSize = this.limit = Number(this.container.dataset.page);
    section.querySelector(".rest")?.remove();
    section.querySelector(".tools")?.addEventListener("input", () => this.renderItems(this.pageSize));
    this.pager.querySelector("button").addEventListener("click", () => this.showMore());
    this.renderItems(this.pageSize);
  }

  findMatches() {
    const terms = Listing.normalizeText(this.search?.value ?? "").split(/\s+/).filter(Boolean);
    const tag = this.filter?.value;
    const key = this.sort?.value;
    const matches = this.items.filter(
      (item) =>
        (!tag || item.dataset.tags.split(" ").includes(tag)) &&
        terms.every((term) => this.getSearchText(item).includes(term)),
    );
    if (key === "label") {
      const { compare } = new Intl.Collator(undefined, { numeric: true });
      const labels = new Map(matches.map((item) => [item, item.querySelector(".label").textContent]));
      return matches.sort((a, b) => compare(labels.get(a), labels.get(b)));
    }
    return key ? matches.sort((a, b) => b.dataset[key] - a.dataset[key]) : matches;
  }

  getSearchText(item) {
    if (!this.searchTexts.has(item)) this.searchTexts.set(item, Listing.normalizeText(this.extractText(item)));
    return this.searchTexts.get(item);
  }

  renderItems(limit) {
    const matches = this.findMatches();
    const shown = matches.slice(0, limit);
    this.limit = limit;
    this.container.replaceChildren(...shown);
    const count = `${shown.length.toLocaleString("en")} of ${matches.length.toLocaleString("en")} shown.`;
    const isComplete = shown.length === this.items.length;
    this.pager.querySelector("span").textContent = isComplete ? "" : matches.length ? count : "Nothing matches.";
    this.pager.querySelector("button").hidden = shown.length === matches.length;
  }

  showMore() {
    const first = this.limit;
    this.renderItems(first + 5 * this.pageSize);
    this.container.children[first]?.querySelector("summary")?.focus({ preventScroll: true });
  }

  /** Insert the item with this id into the document, clearing any search or filter. */
  revealItem(id) {
    const item = this.items.find((candidate) => candidate.id === id);
    if (!item || item.isConnected) return;
    this.search.value = this.filter.value = "";
    this.renderItems(Math.max(this.limit, this.findMatches().indexOf(item) + 1));
  }

  static normalizeText(text) {
    return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  }
}
