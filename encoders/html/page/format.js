// Numbers as analysis/report.c prints them. The tests compare the two.
import {data, isDifference} from './profile.js';

/** @typedef {import('./measurement.js').Measurement} Measurement */

const UNITS_BY_DIMENSION = [[''], ['ns', 'us', 'ms', 's'], ['B', 'kB', 'MB', 'GB', 'TB'], ['']];

/** Rounds an exact tie to even, as printf() does. @param {number} value @param {number} decimals */
function formatFixed(value, decimals) {
  const tie = /^(.*[02468])\.?50{20}$/.exec(value.toFixed(decimals + 21));
  return tie ? tie[1] : value.toFixed(decimals);
}

/** @param {Measurement} measurement @param {number} value */
export function formatAmount({type}, value) {
  const units = UNITS_BY_DIMENSION[type.dimension];
  let [amount, unit] = [value * type.scale, 0];
  // The values of a difference are means that were rounded to integers in a smaller unit.
  if (isDifference) amount = Number(amount.toPrecision(9));
  if (!amount) return '0';
  for (; Math.abs(amount) >= 999.5 && unit + 1 < units.length; unit++) amount /= 1000;
  const decimals = Number(Math.abs(amount) < 99.95) + Number(Math.abs(amount) < 9.995);
  const isExact = Number.isInteger(amount) && !units[unit];
  return `${formatFixed(amount, isExact ? 0 : decimals)} ${units[unit]}`.trim();
}

/** @param {Measurement} measurement @param {number} value */
export const formatShare = ({magnitude}, value) =>
  `${formatFixed((100 * value) / (magnitude || 1), 1)}%`;

/** @param {Measurement} measurement @param {number} change */
export const formatChange = (measurement, change) =>
  `${change < 0 ? '' : '+'}${formatShare(measurement, change)}`;

/** @param {Measurement} measurement @param {{value: number, base: number}} values */
export function formatValues(measurement, {value, base}) {
  const amount = formatAmount(measurement, value);
  return isDifference
    ? `${formatAmount(measurement, base)} → ${amount} · ${formatChange(measurement, value - base)} of the base total`
    : `${amount} · ${formatShare(measurement, value)}`;
}

/** @param {number} functionId */
export function formatLocation(functionId) {
  const [, file, line] = data.functions[functionId];
  return file && line ? `${file}:${line}` : file;
}
