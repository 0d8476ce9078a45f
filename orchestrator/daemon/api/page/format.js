// Numbers and times as text.

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const date = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const clock = (time) => new Date(time).toLocaleTimeString();

// How far a time is from now, in either direction. It gives two units, since "1 hour" would also stand for 1 h 59 min.
export function distance(time) {
  const seconds = Math.abs(Date.now() - new Date(time)) / 1000;
  const at = UNITS.findIndex(([, size]) => seconds >= size);
  if (at < 0) return "under a minute";
  const [unit, size] = UNITS[at];
  const whole = plural(Math.floor(seconds / size), unit);
  const [smaller, smallerSize] = UNITS[at + 1] ?? [];
  const rest = smaller && Math.floor((seconds % size) / smallerSize);
  return rest ? `${whole} ${plural(rest, smaller)}` : whole;
}
