// One failure, enlarged, with each joint's error under each model.

const dialog = root.querySelector("dialog");
const steps = [...dialog.querySelectorAll(".bar [value]")];
const JOINT_ERRORS = {
  extra_joints: "extra",
  inversions: "inverted",
  swaps: "swapped",
  missed_joints: "missed",
  jitter: "jitter",
};
let opened = 0; // A place in `matches`.

function jointCell(pose, number) {
  const [pixels, kind] = [pose.pixels[number], pose.kinds[number]];
  const words = [JOINT_ERRORS[kind], pixels === null ? "" : `${pixels.toFixed(1)} px`];
  const className = kind && kind !== "jitter" ? "wrong" : "";
  return element("td", { className }, words.filter(Boolean).join(", ") || "–");
}

function detailsTable(card) {
  const poses = card.poses.filter(Boolean);
  const row = (title, cell) =>
    element(
      "tr",
      {},
      element("td", { className: "text" }, element("bdi", {}, title)),
      ...poses.map(cell),
    );
  const figure = (key) => (pose) => element("td", {}, pose[key]?.toFixed(2) ?? "missed");
  const heading = (pose) => {
    const { name, colour } = data.models[card.poses.indexOf(pose)];
    return element("th", { style: `border-color: ${colour}` }, element("bdi", {}, name));
  };
  const rows = [row("Score", figure("score"))];
  if (card.label.length) rows.push(row("OKS", figure("oks")));
  for (const [number, point] of card.label.entries()) {
    if (isThere(point) || poses.some((pose) => pose.kinds[number])) {
      rows.push(row(data.joints[number], (pose) => jointCell(pose, number)));
    }
  }
  return [element("thead", {}, row("", heading)), element("tbody", {}, ...rows)];
}

function whereabouts({ about, doubted }) {
  const { body, x, y, size, bodies, overlap } = about;
  const which = body ? `Label ${body} of ${bodies}` : "No label";
  const text = `${which}, at (${whole(x ?? 0)}, ${whole(y ?? 0)}). Size ${whole(size ?? 0)} px, overlap ${overlap.toFixed(2)}.`;
  if (!doubted) return text;
  const joints = doubted.map((number) => data.joints[number]).join(", ");
  return `${text} All models ${joints ? `agree on another place for: ${joints}` : "find it"}.`;
}

function openDetails(place) {
  if (!matches[place]) return;
  const { card } = matches[(opened = place)];
  // With few joints there is room for every side's letter.
  const marked = (pose) => (data.joints.length > 10 ? faults(card, pose) : [...data.joints.keys()]);
  dialog.querySelector(".bar bdi").textContent = card.about.picture;
  dialog.querySelector(".view").replaceChildren(overlay(card, marked, 10));
  dialog.querySelector(".facts p").textContent = whereabouts(card);
  dialog.querySelector("table").replaceChildren(...detailsTable(card));
  if (!dialog.open) dialog.showModal();
}

for (const step of steps) step.onclick = () => openDetails(opened + Number(step.value));
dialog.querySelector(".close").onclick = () => dialog.close();
dialog.onclick = ({ target }) => {
  if (target === dialog) dialog.close(); // Only its backdrop is not covered by a child.
};
dialog.onkeydown = ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) openDetails(opened + step);
};
