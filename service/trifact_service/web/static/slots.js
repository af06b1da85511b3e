// A slot is an element that shows what its `data-src` answers: a part of the page, or a figure.
// It is busy, which hides its numbers, whenever what it holds is for another address.

import { send } from "./common.js";
import { morphChildren } from "./morph.js";

const AT_ONCE = 4; // a browser has six connections, and the controls need one
const REDRAW_MILLISECONDS = 3000;
const GRACE_MILLISECONDS = 1000;
const dark = matchMedia("(prefers-color-scheme: dark)");

const states = new WeakMap();
const loading = new Map();
let isSuspended = false;

const slots = () => [...document.querySelectorAll("[data-src]")];
const isFigure = (slot) => "alt" in slot.dataset;
const isSlow = (slot) => "slow" in slot.dataset; // it reads every trial of a cell, so it comes last

function source(slot) {
  if (!isFigure(slot)) return slot.dataset.src;
  const inches = Math.round(2 * Math.min(Math.max(slot.clientWidth / 85, 4), 9)) / 2;
  return `${slot.dataset.src}&width=${inches}&theme=${dark.matches ? "dark" : "light"}`;
}

async function fetchContent(slot, url, signal) {
  const response = await send(url, { signal });
  if (!isFigure(slot)) return new DOMParser().parseFromString(await response.text(), "text/html").body;
  const image = Object.assign(new Image(), { alt: slot.dataset.alt, src: URL.createObjectURL(await response.blob()) });
  await image.decode();
  return image;
}

function put(slot, content) {
  URL.revokeObjectURL(slot.querySelector("img")?.src);
  if (content?.nodeName === "BODY") morphChildren(slot, content);
  else slot.replaceChildren(content ?? "");
}

async function load(slot) {
  const [url, began, request] = [source(slot), Date.now(), new AbortController()];
  const state = { url, version: slot.dataset.version };
  loading.set(slot, { url, request });
  const content = await fetchContent(slot, url, request.signal).catch((error) => {
    state.failed = !(error.status < 500); // a refusal would only be repeated
    return Object.assign(document.createElement("div"), { className: "muted", textContent: error.message });
  });
  loading.delete(slot);
  if (url === source(slot) && !request.signal.aborted) {
    put(slot, content);
    const rest = Math.max(REDRAW_MILLISECONDS, 3 * (Date.now() - began));
    states.set(slot, { ...state, restsUntil: Date.now() + rest });
  }
  fillSlots();
}

// Fetch what is missing. What has only gained trials is fetched again at a measured pace.
export function fillSlots() {
  if (isSuspended) return;
  for (const [slot, { url, request }] of loading) {
    if (!slot.isConnected || url !== source(slot)) setTimeout(() => request.abort(), GRACE_MILLISECONDS);
  }
  const isActive = "active" in document.getElementById("page").dataset;
  let lacksQuickOne = false;
  for (const slot of slots().sort((one, other) => isSlow(one) - isSlow(other) || isFigure(one) - isFigure(other))) {
    const state = states.get(slot);
    const isMissing = state?.url !== source(slot);
    const hasRested = Date.now() >= state?.restsUntil;
    const isOld = state?.failed ? hasRested : state?.version !== slot.dataset.version && (hasRested || !isActive);
    slot.ariaBusy = String(isMissing);
    lacksQuickOne ||= isMissing && !isSlow(slot);
    const mayStart = !loading.has(slot) && loading.size < AT_ONCE && !(isSlow(slot) && lacksQuickOne);
    if ((isMissing || isOld) && mayStart) load(slot);
  }
}

// From a change of view until its frame arrives, no slot is known to be right.
export function suspendSlots() {
  isSuspended = true;
  for (const slot of slots()) slot.ariaBusy = "true";
}

export function resumeSlots() {
  isSuspended = false;
  fillSlots();
}

// When the frame of a new view cannot be had.
export function emptySlots() {
  if (!isSuspended) return;
  for (const { request } of loading.values()) request.abort();
  for (const slot of slots()) {
    put(slot, null);
    states.delete(slot);
    slot.ariaBusy = "false";
  }
}

dark.addEventListener("change", fillSlots);
