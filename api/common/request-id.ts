// The id that a client gives its request, which the reply and the log then carry.

import * as z from "zod";
import { randomId, USABLE_ID } from "../http/stamps.ts";
import { lenient } from "./fields.ts";

export const RequestId = lenient(
  z
    .string()
    .regex(USABLE_ID)
    .meta({ description: "Ends the reply's id, and is the default of the X-Request-Id header." }),
);

export const replyId = (prefix: string, { request_id: id }: { readonly request_id?: string }): string =>
  id === undefined ? randomId(prefix) : prefix + id;
