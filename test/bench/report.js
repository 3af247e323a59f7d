// The results as text and as Markdown.

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export const number = (value) => (value >= 1000 ? Math.round(value).toLocaleString('en') : digits.format(value));

const HEADINGS = ['Calls/s', 'p50, ms', 'p99, ms', 'CPU per call, ms', 'Peak memory, MB'];

// The clock of /proc ticks every 10 ms, so a few quick calls may register nothing.
const cells = ({ rate, p50, p99, cpu, memory }) =>
  [rate, p50, p99, cpu, memory / 2 ** 20].map((value) => (value > 0 ? number(value) : '-'));

const verdict = ({ value, min = -Infinity, max = Infinity }) => (value >= min && value <= max ? 'met' : 'missed');

function targetCells(target) {
  const { what, value, min, max, unit = '×' } = target;
  const amount = (figure) => `${number(figure)}${/^[×%]/.test(unit) ? '' : ' '}${unit}`;
  if (min === undefined && max === undefined) return [what, amount(value), '', ''];
  return [what, amount(value), min === undefined ? `at most ${amount(max)}` : `at least ${amount(min)}`, verdict(target)];
}

export const missed = (lines) => lines.flatMap(({ name, targets }) =>
  targets.filter((target) => verdict(target) === 'missed').map((target) => `${name}: ${targetCells(target).slice(0, 3).join(', ')}`));

export function printLine({ name, title, results, targets }) {
  const row = (label, values) => console.log(`  ${label.padEnd(22)}${values.map((value, i) => value.padStart(HEADINGS[i].length + 3)).join('')}`);
  console.log(`\n${title}  (${name})`);
  if (Object.keys(results).length) row('', HEADINGS);
  for (const [label, figures] of Object.entries(results)) row(label, cells(figures));
  for (const [what, value, goal, outcome] of targets.map(targetCells)) {
    console.log(`  ${what}: ${value}${goal && `  [${goal}: ${outcome}]`}`);
  }
}

function table(headings, textColumns, rows) {
  const rule = headings.map((_, i) => (i < textColumns ? '---' : '--:'));
  return [headings, rule, ...rows].map((row) => `| ${row.join(' | ')} |\n`).join('');
}

/** Each line's rows, with its title in front of the first. */
const titled = (lines, rowsOf) => lines.flatMap((line) => rowsOf(line).map((row, i) => [i ? '' : line.title, ...row]));

export function summary(lines, machine) {
  const matrix = lines.filter(({ name }) => name.startsWith('tools/'));
  const labels = [...new Set(matrix.flatMap(({ results }) => Object.keys(results)))];
  return [
    `${machine}\n`,
    table(['Work', 'Figure', 'Measured', 'Target', ''], 2, titled(lines, ({ targets }) => targets.map(targetCells))),
    matrix.length && table(['Calls/s', ...labels], 1, matrix.map(({ title, results }) =>
      [title, ...labels.map((label) => (results[label] ? number(results[label].rate) : ''))])),
  ].filter(Boolean).join('\n');
}

export const details = (lines) => table(['Work', 'Server', ...HEADINGS], 2,
  titled(lines, ({ results }) => Object.entries(results).map(([label, figures]) => [label, ...cells(figures)])));
