// The images that will go with the next message: pasted, dropped or picked.

import { byId, make, messageOf } from "./dom.js";
import { readPicture, thumbnail } from "./pictures.js";
import { showProblem } from "./problem.js";
import { whyNoImages } from "./settings.js";

/** @import { ImagePart } from "./pictures.js" */

const draft = byId("message", HTMLTextAreaElement);
const list = byId("attachments", HTMLUListElement);
const button = byId("attach", HTMLButtonElement);
const picker = byId("picker", HTMLInputElement);

/** @type {Map<ImagePart, HTMLElement>} */
const items = new Map();
/** Files are read one after another, which keeps their order. */
let reading = Promise.resolve();

export const attached = () => [...items.keys()];
/** Settles once every file that has been given is attached or refused. */
export const allRead = () => reading;

/** @param {readonly unknown[]} parts */
export function detach(parts) {
  for (const [part, item] of items) {
    if (!parts.includes(part)) continue;
    item.remove();
    items.delete(part);
  }
  draft.required = items.size === 0;
  showProblem("attachment", "");
}

const changed = () => draft.dispatchEvent(new Event("input"));

/** @param {ImagePart} part */
function show(part) {
  const canvas = thumbnail(part);
  const remove = make("button", { type: "button", ariaLabel: `Remove ${canvas.title}` }, "×");
  remove.addEventListener("click", () => {
    detach([part]);
    changed();
    draft.focus();
  });
  items.set(part, list.appendChild(make("li", {}, canvas, remove)));
  draft.required = false;
  changed();
}

/** @param {readonly File[]} files */
function attach(files) {
  const refusal = whyNoImages();
  showProblem("attachment", refusal ?? "");
  if (refusal) return;
  for (const file of files) {
    reading = reading.then(() => readPicture(file)).then(show, (error) => showProblem("attachment", messageOf(error)));
  }
  draft.focus();
}

button.addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  attach([...(picker.files ?? [])]);
  picker.value = "";
});
document.addEventListener("paste", (event) => {
  const { files = [], types = [] } = event.clipboardData ?? {};
  // An office program copies text along with a picture of it.
  const isText = ["text/plain", "text/html"].every((kind) => types.some((type) => type === kind));
  if (files.length === 0 || isText) return;
  event.preventDefault();
  attach([...files]);
});
// Left alone, the browser would leave the conversation to show the file.
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    draft.classList.toggle("target", type === "dragover");
    if (type === "drop") attach([...event.dataTransfer.files]);
  });
}
byId("model", HTMLSelectElement).addEventListener("input", () => {
  button.hidden = whyNoImages() !== undefined;
  showProblem("attachment", "");
});
