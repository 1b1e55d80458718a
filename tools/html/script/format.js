/* Numbers and frames in words, as the terminal report gives them. */

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @type {[string, number, number][]} each unit, its length, and the least time shown in it */
const TIME_UNITS = [
  ["days", 86400, 2 * 86400],
  ["hours", 3600, 2 * 3600],
  ["min", 60, 120],
  ["s", 1, 1],
];

/** @param {number | null} bytes */
function formatSize(bytes) {
  if (bytes === null) return "unknown";
  let value = Math.abs(bytes);
  let unit = 0;
  for (; value >= 1023.5 && unit < SIZE_UNITS.length - 1; unit++) value /= 1024;
  let places = value >= 9.995 ? 1 : 2;
  if (!unit || value >= 99.95) places = 0;
  return `${bytes < 0 ? "-" : ""}${value.toFixed(places)} ${SIZE_UNITS[unit]}`;
}

/** @param {number} bytes */
function formatExactSize(bytes) {
  return bytes < 1024 ? formatSize(bytes) : `${formatSize(bytes)} (${formatNumber(bytes)} bytes)`;
}

/** @param {number} seconds */
function formatDuration(seconds) {
  const unit = TIME_UNITS.find(([, , least]) => seconds >= least);
  if (!unit) return `${Math.round(seconds * 1000)} ms`;
  const value = seconds / unit[1];
  return `${value.toFixed(value < 9.95 ? 1 : 0)} ${unit[0]}`;
}

/** @param {number} value */
function formatNumber(value) {
  return value.toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCount(count, noun) {
  const ending = noun.endsWith("s") ? "es" : "s";
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : ending}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.1 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {string} path */
function basename(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {Frame} frame */
function frameLabel({ name, place, source }) {
  return source ? `${basename(place)} (${name})` : name;
}
