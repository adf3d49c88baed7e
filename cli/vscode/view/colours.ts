// The colour of a value: a ramp that rises in lightness for numbers, and a fixed one for each word.

export type Colour = [red: number, green: number, blue: number];

const RAMP: Colour[] = [
  [40, 28, 96],
  [42, 100, 150],
  [38, 160, 138],
  [130, 208, 84],
  [252, 232, 60],
];

const WORDS: Record<string, Colour> = {
  nan: [235, 50, 50],
  inf: [255, 150, 40],
  "-inf": [255, 150, 40],
  unset: [225, 90, 225],
  "not reached": [128, 128, 128],
};

/** The colour at a fraction of the way from the lowest value to the highest. */
export function ramp(fraction: number): Colour {
  const position = fraction * (RAMP.length - 1);
  const [from, to] = [RAMP[Math.floor(position)]!, RAMP[Math.ceil(position)]!];
  return from.map((start, channel) => Math.round(start + (to[channel]! - start) * (position % 1))) as Colour;
}

export function colourOf(value: number | string, low: number, high: number): Colour {
  if (typeof value === "string") {
    return WORDS[value] ?? [0, 0, 0];
  }
  // Halves, since the difference of two doubles can overflow.
  return ramp(high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) || 0 : 0.5);
}
