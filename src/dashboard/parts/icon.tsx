const PATHS = {
  inbox: 'M3 13h5l1.5 3h5l1.5-3h5M3 13l3-8h12l3 8v6H3z',
  unknown: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M9.5 9.5a2.5 2.5 0 1 1 3.8 2.1c-.8.5-1.3 1-1.3 1.9M12 16.8v.1',
  steps: 'M5 4v16M10 6h10M10 12h7M10 18h10M3.5 6h3M3.5 12h3M3.5 18h3',
  history: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7.5V12l3 2',
  overview: 'M5 20v-8M12 20V4M19 20V9',
  key: 'M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M11.3 12.3 20 3.5M16.5 7l3 3',
  check: 'm5 12.5 4.5 4.5L19 7',
  warning: 'M12 4 2.5 20h19zM12 10v4.5M12 17.3v.1',
  bell: 'M4.5 17h15L18 14.5V10a6 6 0 0 0-12 0v4.5zM10 20.5h4',
  bellOff: 'M4.5 17h15L18 14.5V10a6 6 0 0 0-12 0v4.5zM10 20.5h4M3.5 3.5l17 17',
  pause: 'M9 5v14M15 5v14',
  play: 'M7 5v14l12-7z',
  back: 'm14 6-6 6 6 6',
  outward: 'M8 16 17 7M9 7h8v8',
  leave: 'M10 4H5v16h5M15 8l4 4-4 4M19 12H9',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
