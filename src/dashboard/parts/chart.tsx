import type { Tone } from '../request/labels.js';

const [HEIGHT, TOP, BASELINE] = [196, 10, 170];

export interface Column {
  label: string;
  /** The label under the axis, for columns that get one. */
  tick?: string;
  /** One for each series. */
  values: number[];
}

interface ChartProps {
  title: string;
  series: { name: string; tone: Tone }[];
  columns: Column[];
  empty: string;
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** A round top for the axis, whose half is a whole number too. */
function axisTop(highest: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return ([2, 4, 6, 8].find((step) => step * power >= highest) ?? 10) * power;
}

/** Widths are percentages and heights are pixels, so that the bars stretch and the text does not. */
function Bars({ title, series, columns }: ChartProps) {
  const top = axisTop(Math.max(...columns.map(({ values }) => sum(values))));
  const y = (value: number) => BASELINE - (value / top) * (BASELINE - TOP);
  const share = (amount: number) => `${(amount / columns.length) * 100}%`;
  return (
    <svg height={HEIGHT} role="img" aria-label={`${title}. The table that follows has the figures.`}>
      {[0, top / 2, top].map((value) => (
        <g>
          <line x2="100%" y1={y(value)} y2={y(value)} />
          <text x="-8" y={y(value) + 4} text-anchor="end">
            {value.toLocaleString('en', { notation: 'compact' })}
          </text>
        </g>
      ))}
      {columns.map(({ label, tick, values }, index) => (
        <g class="column">
          <title>{[label, ...series.map(({ name }, at) => `${name}: ${values[at]}`)].join('\n')}</title>
          <rect class="hover" x={share(index)} y={TOP} width={share(1)} height={BASELINE - TOP} />
          {values.map((value, at) => (
            <rect
              class={series[at]?.tone}
              x={share(index + 0.16)}
              y={y(sum(values.slice(0, at + 1)))}
              width={share(0.68)}
              height={BASELINE - y(value)}
            />
          ))}
          <text x={share(index + 0.5)} y={HEIGHT - 6} text-anchor="middle">
            {tick}
          </text>
        </g>
      ))}
    </svg>
  );
}

export function Chart(props: ChartProps) {
  const { title, series, columns } = props;
  const filled = columns.filter(({ values }) => sum(values) > 0);
  return (
    <figure class="card chart">
      <figcaption>
        <h2>{title}</h2>
        {series.length > 1 && series.map(({ name, tone }) => <span class={`legend ${tone}`}>{name}</span>)}
      </figcaption>
      {filled.length === 0 ? (
        <p class="muted">{props.empty}</p>
      ) : (
        <>
          <Bars {...props} />
          <details>
            <summary>As a table</summary>
            <table>
              <thead>
                <tr>
                  <td />
                  {series.map(({ name }) => (
                    <th scope="col">{name}</th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {filled.map(({ label, values }) => (
                  <tr>
                    <th scope="row">{label}</th>
                    {values.map((value) => (
                      <td>{value}</td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </details>
        </>
      )}
    </figure>
  );
}
