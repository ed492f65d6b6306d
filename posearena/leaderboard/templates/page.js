// Sorting, plots' values on hover, copying a command, and the contents. The page reads without it.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A cell sorts by the figure that it starts with: "1,234", "14.9 (136)", "-0.2 to 1.4" or "87%".
const FIGURE = /^[-+]?\d[\d,]*(\.\d+)?(?=$|[\s%])/;
const figureOf = (text) => Number(text.match(FIGURE)?.[0].replaceAll(",", ""));
const alphabet = new Intl.Collator(undefined, { numeric: true });

function sortBy(heading) {
  const table = heading.closest("table");
  const rows = [...table.tBodies[0].rows];
  const textOf = (row) => row.cells[heading.cellIndex].textContent.trim();
  const known = rows.filter((row) => !["", "n/a"].includes(textOf(row)));
  const figures = known.filter((row) => FIGURE.test(textOf(row)));
  const numeric = heading.matches(".text")
    ? figures.length === known.length
    : 2 * figures.length >= known.length;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const order = numeric ? (a, b) => figureOf(a) - figureOf(b) : alphabet.compare;
  const sorted = (numeric ? figures : known).sort((a, b) => sign * order(textOf(a), textOf(b)));
  table.tBodies[0].append(...new Set([...sorted, ...rows])); // What has no value stays last.
  for (const other of all("th", table)) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const heading of all(".sortable th")) heading.onclick = () => sortBy(heading);

// A browser shows a mark's own title only after a wait, and never on a phone.
for (const title of all("figure svg title")) {
  title.parentNode.dataset.hint = title.parentNode.ariaLabel = title.textContent;
  title.remove();
}

const hint = document.querySelector(".hint");
addEventListener("scroll", () => (hint.hidden = true));
addEventListener("pointerover", ({ target, clientX, clientY }) => {
  hint.textContent = target.dataset?.hint ?? "";
  hint.hidden = !hint.textContent;
  const room = document.documentElement.clientWidth - hint.offsetWidth - 4;
  hint.style.left = `${Math.max(4, Math.min(clientX + 12, room))}px`;
  hint.style.top = `${Math.max(4, clientY - hint.offsetHeight - 12)}px`;
});

for (const button of all(".command button")) {
  button.onclick = async () => {
    const line = button.previousElementSibling;
    getSelection().selectAllChildren(line);
    try {
      await navigator.clipboard.writeText(line.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // A page that is served over plain http has no clipboard.
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}

const reading = new IntersectionObserver(
  (changes) => {
    const section = changes.find((change) => change.isIntersecting)?.target;
    for (const link of section ? all("nav a") : []) {
      link.ariaCurrent = link.hash === `#${section.id}` ? "location" : null;
    }
  },
  { rootMargin: "-10% 0px -89% 0px" },
);
for (const section of all("main > section")) reading.observe(section);
