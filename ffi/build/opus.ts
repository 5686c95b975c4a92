// Compiles the decoder of libopus, whose own build needs cmake.

import { join } from "node:path";
import { compile } from "./objects.ts";
import { buildFolder, run, step } from "./steps.ts";
import type { Target } from "./target.ts";

/** The files that the decoder links, by folder. */
const SOURCES = {
  src: "extensions opus opus_decoder opus_multistream opus_multistream_decoder",
  celt: `bands celt celt_decoder celt_lpc cwrs entcode entdec entenc kiss_fft laplace mathops mdct modes pitch quant_bands
    rate vq`,
  silk: `CNG LPC_analysis_filter LPC_fit LPC_inv_pred_gain NLSF2A NLSF_decode NLSF_stabilize NLSF_unpack PLC bwexpander
    bwexpander_32 code_signs dec_API decode_core decode_frame decode_indices decode_parameters decode_pitch decode_pulses
    decoder_set_fs gain_quant init_decoder lin2log log2lin pitch_est_tables resampler resampler_private_AR2
    resampler_private_IIR_FIR resampler_private_down_FIR resampler_private_up2_HQ resampler_rom shell_coder sort
    stereo_MS_to_LR stereo_decode_pred sum_sqr_shift table_LSF_cos tables_LTP tables_NLSF_CB_NB_MB tables_NLSF_CB_WB
    tables_gain tables_other tables_pitch_lag tables_pulses_per_block`,
};

const OPTIONS = "-xc -O2 -fPIC -fstack-protector-strong -DOPUS_BUILD -DVAR_ARRAYS -DHAVE_LRINTF -DENABLE_HARDENING";

/** The folder with libopus.a, given that of libopus's source. */
export function opusLibrary(source: string, target: Target): string {
  const options = [...OPTIONS.split(" "), ...["include", "celt", "silk"].map((name) => `-I${join(source, name)}`)];
  const paths = Object.entries(SOURCES).flatMap(([folder, names]) =>
    names.split(/\s+/).map((name) => join(source, folder, `${name}.c`)),
  );
  const objects = compile(
    paths.map((path) => ({ source: path, options })),
    target,
  );
  const inputs = objects.map((path) => path.replace(buildFolder, ""));
  return step("opus", inputs, (draft) => run(target.archiver, ["rcs", join(draft, "libopus.a"), ...objects]));
}
