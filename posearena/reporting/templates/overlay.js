// The three scripts of the failure browser are one module. This one draws a card's poses.

const data = JSON.parse(document.getElementById("failure-data").textContent);
const root = document.querySelector(".browser");
const hiddenLayers = new Set(); // Of "label", "others" and the models' numbers, as text.

/** Text goes in as text, so no name can become markup. */
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

const isThere = (point) => point !== undefined && point[0] !== null;
const segments = (pairs) =>
  pairs.map(([from, to]) => (isThere(from) && isThere(to) ? `M${from}L${to}` : "")).join("");

/** A left joint is a full circle and a right one an open square. Others are smaller dots. */
function joint([x, y], side, radius) {
  if (side !== "R") return shape("circle", { cx: x, cy: y, r: side ? radius : 0.7 * radius });
  return shape("rect", { x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius });
}

/** The `lettered` joints get their side's letter, set off outwards and by so many `turns`. */
function skeleton(layer, colour, joints, radius, lettered = [], turns = 0) {
  const present = joints.filter(isThere);
  const centre = [0, 1].map((axis) =>
    present.reduce((sum, at) => sum + at[axis] / present.length, 0),
  );
  const limbs = segments(data.limbs.map((ends) => ends.map((end) => joints[end])));
  const group = shape("g", { color: colour, "data-layer": layer, "font-size": 4.2 * radius });
  group.append(shape("path", { d: limbs, class: "shade" }), shape("path", { d: limbs }));
  for (const [number, point] of joints.entries()) {
    if (!isThere(point)) continue;
    const side = data.sides[number];
    group.append(joint(point, side, radius));
    if (side && lettered.includes(number)) {
      const angle = Math.atan2(point[1] - centre[1], point[0] - centre[0]) + 2 * Math.PI * turns;
      const x = point[0] + 3.6 * radius * Math.cos(angle);
      group.append(shape("text", { x, y: point[1] + 3.6 * radius * Math.sin(angle) }, side));
    }
  }
  return group;
}

/** `marked(pose)` gives the joints to point out. `radius` is a joint's, in the window's units. */
function overlay(card, marked, radius) {
  const { units } = data;
  const view = shape("svg", { class: "overlay", viewBox: `0 0 ${units} ${units}` });
  if (card.crop) view.append(shape("image", { href: card.crop, width: units, height: units }));
  const layers = card.others.map((joints) => skeleton("others", "#aab2c0", joints, 0.6 * radius));
  const poses = [...card.poses.entries()].filter(([, pose]) => pose);
  const lettered = poses.flatMap(([, pose]) => marked(pose));
  layers.push(skeleton("label", "#fff", card.label, 1.15 * radius, lettered, -0.16));
  for (const [model, pose] of poses) {
    const turns = [0.16, 0.38, -0.38][model % 3];
    const own = marked(pose);
    const group = skeleton(model, data.models[model].colour, pose.joints, radius, own, turns);
    const strays = segments(own.map((number) => [pose.joints[number], card.label[number]]));
    group.prepend(shape("path", { d: strays, class: "stray" }));
    layers.push(group);
  }
  view.append(...layers.filter((layer) => !hiddenLayers.has(layer.dataset.layer)));
  return view;
}
