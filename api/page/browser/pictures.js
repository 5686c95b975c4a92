// Reads an image file into a part of a message, and draws its thumbnail.

import { make } from "./dom.js";

/** @typedef {{ type: "image_url", image_url: { url: string } }} ImagePart */

/** As base64, a larger file would leave a request's 32 MiB little room for the rest. */
const MOST_MIB = 20;
/** Twice the size at which it is shown. */
const THUMBNAIL_PIXELS = 192;
/** How the base64 of each kind starts. A file's own type only follows its name. */
const KINDS = Object.entries({ png: "iVBOR", jpeg: "/9j/", webp: "UklGR", gif: "R0lGOD" });

/** @type {WeakMap<ImagePart, { name: string, small: ImageBitmap }>} */
const thumbnails = new WeakMap();

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^.*?base64,/, ""));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

/**
 * Throws an error that names the file.
 * @param {File} file
 * @returns {Promise<ImagePart>}
 */
export async function readPicture(file) {
  const { name } = file;
  if (file.size > MOST_MIB * 2 ** 20) throw new Error(`${name} is over ${MOST_MIB} MiB. Attach a smaller image.`);
  const data = await base64Of(file);
  const [kind] = KINDS.find(([, start]) => data.startsWith(start)) ?? [];
  const whole = kind && (await createImageBitmap(file).catch(() => undefined));
  if (!whole) throw new Error(`${name} is not a PNG, JPEG, WebP or GIF image, or is damaged.`);
  const scale = THUMBNAIL_PIXELS / Math.max(whole.width, whole.height);
  const size = { resizeWidth: Math.ceil(whole.width * scale), resizeHeight: Math.ceil(whole.height * scale) };
  const small = await createImageBitmap(whole, { ...size, resizeQuality: "high" });
  whole.close();
  /** @type {ImagePart} */
  const part = { type: "image_url", image_url: { url: `data:image/${kind};base64,${data}` } };
  thumbnails.set(part, { name, small });
  return part;
}

/**
 * A canvas, so that the page's policy need not allow images from data: or blob: URLs. Its title is the file's name.
 * @param {ImagePart} part
 * @returns {HTMLCanvasElement}
 */
export function thumbnail(part) {
  const { name = "", small } = thumbnails.get(part) ?? {};
  const { width = 0, height = 0 } = small ?? {};
  const canvas = make("canvas", { role: "img", ariaLabel: name, title: name, width, height });
  if (small) canvas.getContext("2d")?.drawImage(small, 0, 0);
  return canvas;
}
