// Which classes a typed text means. The order depends on the names alone, so it gives no guess
// away, and the same few letters always reach the same class.

const wordsOf = (text) =>
  text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase()
    .split(/[\s_\-./:,|]+/)
    .filter(Boolean);

// Whether the letters are the starts of some of the words, in order: "cp" or "cardpay".
function abbreviates(letters, words) {
  const reached = new Set([0]);
  for (const word of words) {
    for (const start of [...reached]) {
      for (let n = 0; n < word.length && word[n] === letters[start + n]; n++) {
        reached.add(start + n + 1);
      }
    }
  }
  return reached.has(letters.length);
}

// Lower is better, and -1 is no match.
function rank(query, { name, description }) {
  const [terms, words] = [wordsOf(query), wordsOf(name)];
  const [letters, joined] = [terms.join(""), words.join("")];
  if (!letters) return name.includes(query) ? Number(name !== query) : -1;
  const described = wordsOf(description);
  return [
    name === query,
    joined === letters,
    joined.startsWith(letters),
    words.map((word) => word[0]).join("") === letters,
    words.some((_, first) => words.slice(first).join("").startsWith(letters)),
    joined[0] === letters[0] && abbreviates(letters, words),
    abbreviates(letters, words),
    terms.every((term) => joined.includes(term)),
    terms.every((term) => [...words, ...described].some((word) => word.startsWith(term))),
  ].indexOf(true);
}

const collator = new Intl.Collator("en", { numeric: true });
export const byName = (a, b) => collator.compare(a.name, b.name);

export function matches(typed, classes) {
  const query = typed.trim();
  if (!query) return classes.toSorted(byName);
  return classes
    .map((known) => ({ ...known, rank: rank(query, known) }))
    .filter((known) => known.rank >= 0)
    .sort((a, b) => a.rank - b.rank || a.name.length - b.name.length || byName(a, b));
}
