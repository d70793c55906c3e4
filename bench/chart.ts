// Draws the README's chart from the table of rivals in docs/performance.md, so that the figures are written down once.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const CHART_FILE = 'docs/rivals.svg';
const CHARTED = /^(Gap|Latency.*embedded|Backlog.*auto|Memory)/;
const SYSTEMS = { Deadheat: '#2563eb', Flink: '#94a3b8', Restate: '#cbd5e1' };
const PANEL = { width: 400, height: 112, nameWidth: 72, barWidth: 230, barHeight: 16, barStep: 22 };
const MARGIN = 20;

interface Measure {
  name: string;
  /** In the order of SYSTEMS. */
  cells: string[];
}

function measuresIn(page: string): Measure[] {
  const table = /^\| Measure \| Deadheat \| Flink \| Restate \|.*?\n\n/ms.exec(page)![0];
  return table
    .split('\n')
    .map((row) => row.split('|').map((cell) => cell.trim().replaceAll('`', '')))
    .filter(([, name = '']) => CHARTED.test(name))
    .map(([, name, ...cells]) => ({ name: name!, cells: cells.slice(0, 3) }));
}

function panelOf({ name, cells }: Measure, index: number): string {
  const figures = cells.map((cell) => Number.parseFloat(cell.replaceAll(',', '')));
  const largest = Math.max(...figures.filter(Number.isFinite));
  const bars = Object.entries(SYSTEMS).map(([system, colour], row) => {
    const [figure, cell] = [figures[row]!, cells[row]];
    const top = 26 + row * PANEL.barStep;
    const width = Number.isFinite(figure) ? Math.max(1, Math.round((PANEL.barWidth * figure) / largest)) : 0;
    const label = cell || 'not measured';
    return `<text y="${top + 12}">${system}</text>
    <rect x="${PANEL.nameWidth}" y="${top}" width="${width}" height="${PANEL.barHeight}" fill="${colour}"/>
    <text x="${PANEL.nameWidth + width + 6}" y="${top + 12}">${label}</text>`;
  });
  const [x, y] = [MARGIN + (index % 2) * PANEL.width, MARGIN + Math.floor(index / 2) * PANEL.height];
  const direction = name.includes('records/s') ? 'more' : 'less';
  return `  <g transform="translate(${x} ${y})">
    <text y="14" font-weight="600">${name} <tspan font-weight="400" fill="#64748b">(${direction} is better)</tspan></text>
    ${bars.join('\n    ')}
  </g>`;
}

export function drawChart(): string {
  const measures = measuresIn(readFileSync('docs/performance.md', 'utf8'));
  const [width, height] = [2 * (PANEL.width + MARGIN), Math.ceil(measures.length / 2) * PANEL.height + MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" font-family="system-ui, sans-serif" font-size="13" fill="#0f172a">
  <title>Deadheat beside Flink and Restate</title>
  <rect width="100%" height="100%" rx="8" fill="#fff"/>
${measures.map(panelOf).join('\n')}
</svg>
`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(CHART_FILE, drawChart());
