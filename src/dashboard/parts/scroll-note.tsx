import { useEffect, useRef, useState } from 'preact/hooks';

/** Goes last in a scrolling box. Many systems hide scroll bars, and an argument must not hide below the edge. */
export function ScrollNote() {
  const end = useRef<HTMLDivElement>(null);
  const [hidden, setHidden] = useState(false);
  useEffect(() => {
    if (!end.current) return;
    const observer = new IntersectionObserver((entries) => setHidden(!entries.at(-1)?.isIntersecting), {
      root: end.current.parentElement,
      // Without it, a box that was scrolled to its very end could miss the marker by a fraction of a pixel.
      rootMargin: '8px',
    });
    observer.observe(end.current);
    return () => observer.disconnect();
  }, []);
  return (
    <>
      <div class="scroll-note" aria-hidden="true">
        {hidden && <span>More below ↓</span>}
      </div>
      <div class="scroll-end" ref={end} />
    </>
  );
}
