// Words what is wrong with a sound file.

import type { SoundFault } from "../../../ffi/sound.ts";
import { Refusal } from "../../refusal.ts";

const ADVICE = "Send WAV, MP3, FLAC, Ogg, M4A, MP4 or WebM.";

/** By its first bytes. Some of these hold MP3 frames, which the decoder would find and garble. */
const OTHER_FORMATS: readonly (readonly [start: RegExp, name: string])[] = [
  [/^RIFF.{4}AVI /s, "AVI"],
  [/^\0\0.\xba/s, "an MPEG program stream"],
  [/^(G.{187}){4}/s, "an MPEG transport stream"],
  [/^0&\xb2u/, "WMA or WMV"],
  [/^#!AMR/, "AMR"],
  [/^OggS.{24}Speex/s, "Speex"],
  [/^caff/, "CAF"],
  [/^FLV/, "FLV"],
];

export const START_BYTES = 1024;

export const refusal = (message: string): Refusal => new Refusal(message, ["sound"]);

/** Throws for a file that is plainly of no use. `start` is its first bytes, as Latin-1. */
export function checkStart(start: string): void {
  if (start === "") throw refusal(`The file is empty. ${ADVICE}`);
  if (/^[ -~\x80-\xff]+\.\w{3,4}$/.test(start)) {
    throw refusal("This is only a file's name or URL. Send its contents, as curl does with -F file=@NAME.");
  }
  const name = OTHER_FORMATS.find(([pattern]) => pattern.test(start))?.[1];
  if (name) throw refusal(`The file is ${name}, which is not supported. ${ADVICE}`);
}

export function refusalOf({ kind, message }: SoundFault): Refusal {
  const codecs = "Convert it to PCM, MP3, FLAC, Vorbis, Opus, or AAC with one or two channels.";
  return refusal(
    {
      format: `The file is not sound in a known format, or its start is missing. ${ADVICE}`,
      track: "The file has no sound track in a known codec. Send one that has.",
      codec: `The file's codec${message && `, ${message},`} is not supported. ${codecs}`,
      damaged: `The file is damaged or cut short${message && ` (${message})`}. Save it again, or convert it to WAV.`,
    }[kind],
  );
}
