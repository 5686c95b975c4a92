// The id that a client gives its request, which the reply and the log then carry.

import * as z from "zod";
import { randomId } from "../http/stamps.ts";
import { lenient } from "./fields.ts";

/** It goes into a header, so it has the form that `X-Request-Id` must have. */
export const RequestId = lenient(
  z
    .string()
    .regex(/^[!-~]{1,200}$/)
    .meta({ description: "Ends the reply's id, and is the default of the X-Request-Id header." }),
);

export const replyId = (prefix: string, { request_id: id }: { readonly request_id?: string }): string =>
  id === undefined ? randomId(prefix) : prefix + id;
