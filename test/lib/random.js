/** The seed of property tests. Set SEED to try others. */
export const SEED = Number(process.env.SEED ?? 1);

/** A repeatable source of random values. */
export function seededRandom(seed = SEED) {
  let state = seed >>> 0;

  // A Weyl sequence through MurmurHash3's finalizer.
  const float = () => {
    state = (state + 0x9e3779b9) >>> 0;
    let z = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    z = Math.imul(z ^ (z >>> 13), 0xc2b2ae35);
    return ((z ^ (z >>> 16)) >>> 0) / 2 ** 32;
  };
  const int = (min, max) => min + Math.floor(float() * (max - min + 1));
  const pick = (items) => items[int(0, items.length - 1)];
  const array = (length, make) => Array.from({ length }, (_, i) => make(i));

  return {
    /** In [0, 1). */
    float,
    /** From min to max, both included. */
    int,
    pick,
    array,
    bool: (probability = 0.5) => float() < probability,
    bytes: (length) => Buffer.from(array(length, () => int(0, 255))),
    shuffle: (items) =>
      items.map((item) => [float(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item),
    /** By default, characters that are awkward in SQL and JSON. */
    string(length, alphabet = 'abcXYZ019 \'"\\%_,;{}$\n\té漢😀') {
      const characters = [...alphabet];
      return array(length, () => pick(characters)).join('');
    },
  };
}
