// Seeded mutation fuzzing. PLUMBLINE_EFFORT multiplies the number of inputs, and PLUMBLINE_SEED picks others.

export const SEED = Number(process.env.PLUMBLINE_SEED ?? 1);
export const EFFORT = Number(process.env.PLUMBLINE_EFFORT ?? 1);
