// Bar charts of calls per second, as SVG.
import { number } from './report.js';

const WIDTH = 760;
const PANEL = { width: 370, label: 76, bars: 220, title: 30, row: 22 };
const COLOURS = { mcpsql: '#336791', pgbench: '#c9d1d9' };
const PEER_COLOUR = '#8b949e';

function panel({ title, results }, x, y) {
  const fastest = Math.max(...Object.values(results).map(({ rate }) => rate));
  const bars = Object.entries(results).map(([label, { rate }], i) => {
    const top = PANEL.title + i * PANEL.row;
    const length = Math.max(1, Math.round((PANEL.bars * rate) / fastest));
    return `<text x="${PANEL.label - 8}" y="${top + 13}" text-anchor="end">${label}</text>` +
      `<rect x="${PANEL.label}" y="${top}" width="${length}" height="17" fill="${COLOURS[label] ?? PEER_COLOUR}"/>` +
      `<text x="${PANEL.label + length + 6}" y="${top + 13}">${number(rate)}</text>`;
  });
  return [`<g transform="translate(${x} ${y})">`, `<text y="20" font-weight="bold">${title}</text>`, ...bars, '</g>'].join('\n');
}

/** One panel for each line, two abreast, each to its own scale. */
export function chart(lines) {
  const rows = Math.max(...lines.map(({ results }) => Object.keys(results).length));
  const panelHeight = PANEL.title + rows * PANEL.row + 8;
  const height = 44 + Math.ceil(lines.length / 2) * panelHeight;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    '<text x="16" y="26" font-size="16" font-weight="bold">Calls per second</text>',
    ...lines.map((line, i) => panel(line, 16 + (i % 2) * PANEL.width, 36 + Math.floor(i / 2) * panelHeight)),
    '</svg>\n',
  ].join('\n');
}
