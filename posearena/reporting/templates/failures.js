// The filters and the grid of cards. The filters live in the address, so a view can be linked to.

const FALSE = "false_people";
const MISSED = "missed_people";
const SUSPECT = "suspect_labels";
const PAGE = 24;

const form = root.querySelector("form");
const [grid, tally, more] = [".cards", ".tally", ".more"].map((each) => root.querySelector(each));
const switches = [...root.querySelectorAll(".layers input")];
const whole = (number) => number.toLocaleString("en", { maximumFractionDigits: 0 });
let filters = {};
let matches = []; // Worst first: a card, the number of the model that fails most on it, and how much.
let shown = PAGE;

/** The joints of a pose that the filters ask about. */
function faults(card, pose) {
  const { kind, joint } = filters;
  const wanted = (own) => (kind ? own === kind : own);
  const own = [...pose.kinds.keys()].filter((number) => wanted(pose.kinds[number]));
  const numbers = kind === SUSPECT ? (card.doubted ?? []) : own;
  return joint ? numbers.filter((number) => number === Number(joint)) : numbers;
}

/** How badly a pose fails in the way that is asked for, or undefined if it does not. */
function weight(card, pose) {
  const { kind, joint } = filters;
  if (joint) return faults(card, pose).length ? (pose.pixels[joint] ?? 0) : undefined;
  if (kind === SUSPECT) {
    const labelled = card.label.filter(isThere).length;
    return card.doubted ? (labelled ? card.doubted.length / labelled : 0) : undefined;
  }
  if (kind) return pose.errors[kind];
  if (pose.oks === null) return Math.atan(pose.score) - 2; // False poses come after all bodies.
  return Object.keys(pose.errors).length ? 1 - pose.oks : undefined;
}

function isInBands(card) {
  return Object.entries(data.bands).every(([measure, bands]) => {
    const [, low, high] = bands[filters[measure]] ?? [];
    return (
      !filters[measure] || (low <= card.about[measure] && card.about[measure] < (high ?? 1 / 0))
    );
  });
}

function matching() {
  const worstFirst = (a, b) => b.weight - a.weight;
  const worstOf = (card) =>
    card.poses
      .map((pose, model) => ({ card, model, weight: pose ? weight(card, pose) : undefined }))
      .filter((each) => each.weight !== undefined)
      .filter((each) => !filters.model || each.model === Number(filters.model))
      .sort(worstFirst)
      .slice(0, 1);
  return data.cards.filter(isInBands).flatMap(worstOf).sort(worstFirst);
}

function headline({ card, model }) {
  const pose = card.poses[model];
  if (filters.kind === SUSPECT) {
    return card.doubted.map((number) => data.joints[number]).join(", ") || "Not labelled";
  }
  if (pose.oks === null) return `False, score ${pose.score.toFixed(2)}`;
  if (MISSED in pose.errors) return `Missed, ${whole(card.about.size)} px`;
  const furthest = Math.max(...faults(card, pose).map((number) => pose.pixels[number] ?? 0));
  return `OKS ${pose.oks.toFixed(2)}${furthest ? `, ${whole(furthest)} px off` : ""}`;
}

/** What the list holds, and what the report had no room for. */
function summary() {
  const { kind, model } = filters;
  const lacking = (kind ? [kind] : Object.keys(data.kinds)).some((each) => {
    const has = (pose, n) => pose && each in pose.errors && (!model || n === Number(model));
    const held = data.cards.filter((card) =>
      each === SUSPECT ? card.doubted : card.poses.some(has),
    );
    return held.length < data.totals[each].at(model || -1);
  });
  const count = matches.length;
  const [one, many] =
    kind === FALSE ? ["pose", "poses"] : kind ? [data.noun, data.nouns] : ["case", "cases"];
  let text = count ? `${whole(count)} ${count === 1 ? one : many}` : `No ${many}`;
  if (count && model && kind && ![FALSE, MISSED, SUSPECT].includes(kind)) {
    const joints = matches.flatMap(({ card }) => faults(card, card.poses[model])).length;
    text += `, with ${whole(joints)} such joint${joints === 1 ? "" : "s"}`;
  }
  text += ".";
  if (lacking) {
    const total = kind
      ? `of the ${whole(data.totals[kind].at(model || -1))} of this kind`
      : "of each kind";
    text += ` This page has room only for the worst ${total}. All are in ${data.table}.`;
  }
  if (kind === SUSPECT) {
    text += " All models agree with each other here, and not with the labels.";
    text += " Models can share a mistake, so look before you change a label.";
  }
  return text;
}

function cardButton(match, place) {
  const { card, model } = match;
  const several = data.models.length > 1 && !filters.model && filters.kind !== SUSPECT;
  const source = [element("bdi", {}, card.about.picture.split("/").at(-1))];
  if (several) source.unshift(element("bdi", {}, data.models[model].name), " · ");
  return element(
    "button",
    { className: "card", onclick: () => openDetails(place) },
    overlay(card, (pose) => faults(card, pose), data.joints.length > 10 ? 14 : 19),
    element("strong", {}, headline(match)),
    element("span", {}, ...source),
  );
}

function draw() {
  for (const each of switches) each.checked = !hiddenLayers.has(each.value);
  grid.replaceChildren(...matches.slice(0, shown).map(cardButton));
  more.hidden = shown >= matches.length;
}

function applyFilters() {
  const before = filters;
  filters = { kind: "", ...Object.fromEntries(new FormData(form)) };
  const alone = (state) => (state.kind === SUSPECT ? "" : state.model);
  if (alone(filters) !== alone(before)) {
    for (const model of Object.keys(data.models)) {
      hiddenLayers[alone(filters) && model !== filters.model ? "add" : "delete"](model);
    }
  }
  [matches, shown] = [matching(), PAGE];
  tally.textContent = summary();
  draw();
}

function followAddress() {
  const [place, query] = location.hash.split("?");
  if (place !== "#failures" || query === undefined) return;
  const asked = new URLSearchParams(query);
  form.reset();
  for (const name of ["kind", "model", "joint", ...Object.keys(data.bands)]) {
    form.elements[name].value = asked.get(name) ?? "";
  }
  applyFilters();
  root.closest("section").scrollIntoView();
}

form.onchange = () => {
  applyFilters();
  const chosen = Object.entries(filters).filter(([, value]) => value);
  history.replaceState(null, "", `#failures?${new URLSearchParams(chosen)}`);
};
more.onclick = () => {
  shown += 4 * PAGE;
  draw();
};
for (const each of switches) {
  each.onchange = () => {
    hiddenLayers[each.checked ? "delete" : "add"](each.value);
    draw();
    if (dialog.open) openDetails(opened);
  };
}
// A link to the present address changes nothing, so no `hashchange` would bring the grid back.
for (const link of document.querySelectorAll('a[href^="#failures?"]')) {
  link.addEventListener("click", () => link.hash === location.hash && followAddress());
}
addEventListener("hashchange", followAddress);

form.elements.kind.value = data.costliest;
applyFilters();
followAddress();
