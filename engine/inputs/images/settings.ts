// The settings of a model's image processor.

import type { Vision } from "../../../models/metadata/vision.ts";

/** `settings` are the checkpoint's, with the server's laid over them. */
export type ImageProcessor = Pick<Vision, "processor" | "settings">;
