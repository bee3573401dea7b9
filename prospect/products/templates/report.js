"use strict";
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const view = one("#view"), images = all("#view image"), numbers = all("#target-numbers text");
const { width, height } = view.viewBox.baseVal;
let x = width / 2, y = height / 2, zoom = 1;

// Map units for each pixel of the screen.
const unit = () => 1.02 * Math.max(width / view.clientWidth, height / view.clientHeight) / zoom;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function draw() {
  x = clamp(x, 0, width);
  y = clamp(y, 0, height);
  const wide = view.clientWidth * unit(), tall = view.clientHeight * unit();
  view.setAttribute("viewBox", [x - wide / 2, y - tall / 2, wide, tall].join(" "));
  view.classList.toggle("close", zoom > 2);
  drawNumbers();
  drawScale();
}

// Better targets go first, and a number that would cover one of theirs waits for a closer view.
function drawNumbers() {
  one("#target-numbers").style.fontSize = `${13 * unit()}px`;
  const shown = [];
  numbers.forEach((number, index) => {
    const [left, top] = ["x", "y"].map((axis) => number.getAttribute(axis) / unit());
    const free = index < 20 * zoom ** 2 && shown.every(([a, b]) => Math.abs(a - left) > 24 || Math.abs(b - top) > 14);
    number.classList.toggle("off", !free);
    if (free) shown.push([left, top]);
  });
}

function drawScale() {
  const perPixel = unit() * view.dataset.metres, power = 10 ** Math.floor(Math.log10(150 * perPixel));
  const metres = power * [5, 2, 1].find((step) => step * power <= 150 * perPixel);
  one("#scale").style.width = `${metres / perPixel}px`;
  one("#scale").textContent = metres >= 1000 ? `${metres / 1000} km` : `${metres} m`;
}

// The ground under the pointer stays there.
function zoomBy(factor, pointer) {
  const box = view.getBoundingClientRect(), before = unit();
  zoom = clamp(zoom * factor, 1, 40);
  if (pointer) {
    x += (pointer.clientX - box.left - box.width / 2) * (before - unit());
    y += (pointer.clientY - box.top - box.height / 2) * (before - unit());
  }
  draw();
}

function showLayer(chosen) {
  one("#layer").selectedIndex = chosen;
  one("#halo").classList.toggle("off", chosen === 0); // other layers can be dark anywhere
  for (const group of [images, all(".legend")]) {
    group.forEach((each, index) => each.classList.toggle("off", index !== chosen));
  }
}

function showTarget(rank) {
  for (const each of all("[data-rank]")) each.classList.toggle("chosen", each.dataset.rank === rank);
  const box = one("path.chosen").getBBox();
  x = box.x + box.width / 2;
  y = box.y + box.height / 2;
  zoom = clamp(0.4 * Math.min(width / (box.width + 1), height / (box.height + 1)), 1, 10);
  draw();
  one("#map").scrollIntoView();
}

view.onpointerdown = (start) => {
  const from = [x, y];
  view.setPointerCapture(start.pointerId);
  view.onpointermove = (now) => {
    x = from[0] - (now.clientX - start.clientX) * unit();
    y = from[1] - (now.clientY - start.clientY) * unit();
    draw();
  };
};
view.onpointerup = view.onpointercancel = () => (view.onpointermove = null);
view.ondblclick = (event) => zoomBy(2, event);
view.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
  event.preventDefault();
  zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), event);
};
one("#zoom-in").onclick = () => zoomBy(2);
one("#zoom-out").onclick = () => zoomBy(0.5);
one("#zoom-all").onclick = () => {
  [x, y, zoom] = [width / 2, height / 2, 1];
  draw();
};
one("#layer").onchange = (event) => showLayer(event.target.selectedIndex);
for (const box of all("[data-shows]")) {
  box.onchange = () => one(`#${box.dataset.shows}`).classList.toggle("off", !box.checked);
}
for (const row of all("tr[data-rank]")) {
  row.onclick = () => showTarget(row.dataset.rank);
  row.onkeydown = (event) => event.key === "Enter" && row.click();
}
for (const card of all("[data-layer]")) {
  card.firstChild.src = images[card.dataset.layer].href.baseVal; // each picture is stored once
  card.onclick = () => {
    showLayer(Number(card.dataset.layer));
    one("#map").scrollIntoView();
  };
}
one("#halo").setAttribute("d", all("path[data-rank]").map((path) => path.getAttribute("d")).join(""));
new ResizeObserver(draw).observe(one(".window"));
draw();
