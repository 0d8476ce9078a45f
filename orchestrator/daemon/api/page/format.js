// Numbers and times as text.

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const date = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const clock = (time) => new Date(time).toLocaleTimeString();

// How far a time is from now, in either direction.
export function distance(time) {
  const seconds = Math.abs(Date.now() - new Date(time)) / 1000;
  const [unit, size] = UNITS.find(([, each]) => seconds >= each) ?? [];
  return unit ? plural(Math.floor(seconds / size), unit) : "under a minute";
}
