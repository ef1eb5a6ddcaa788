// The values over time, and the selection of a time range. It exists if samples have timestamps.
import {findElement, isDarkTheme, resetCanvas} from './dom.js';
import {data} from './profile.js';
import {state, updateState} from './state.js';

const BAR_WIDTH = 4;
const MIN_DRAG_WIDTH = 3;

const sampleTimes = data.sampleTimes ?? [];
const durationMicros = sampleTimes.reduce((latest, time) => Math.max(latest, time), 0) + 1;
const histogram = findElement('#histogram');
findElement('#timeline').hidden = !sampleTimes.length;

/** @type {{values: number[], isSelected?: Uint8Array}} */
let histogramInput = {values: []};
/** @type {number | undefined} */
let dragStart;

/** Returns the range [start, end) in microseconds. */
const getTimeRange = () => [
  Math.round(1000 * Number(state.from)) || 0,
  Math.round(1000 * Number(state.to)) || durationMicros,
];

/**
 * Narrows a selection to the time range. A sample with no timestamp is in no range.
 * @param {Uint8Array | undefined} isSelected
 */
export function selectSamplesByTime(isSelected) {
  if (!sampleTimes.length || !(state.from || state.to)) return isSelected;
  const [start, end] = getTimeRange();
  const result = isSelected?.slice() ?? new Uint8Array(sampleTimes.length).fill(1);
  for (let sample = 0; sample < result.length; sample++) {
    if (sampleTimes[sample] < Math.max(start, 0) || sampleTimes[sample] >= end) result[sample] = 0;
  }
  return result;
}

/** @param {number} left @param {number} right  The edges of the highlighted range, in pixels. */
function drawHistogram(left, right) {
  const {clientWidth: width, clientHeight: height} = histogram;
  const {values, isSelected} = histogramInput;
  const bars = new Float64Array(Math.ceil(width / BAR_WIDTH));
  for (let sample = 0; sample < values.length; sample++) {
    if (sampleTimes[sample] >= 0 && (!isSelected || isSelected[sample]))
      bars[Math.floor((sampleTimes[sample] / durationMicros) * bars.length)] += Math.abs(
        values[sample],
      );
  }
  const context = resetCanvas('#histogram', width, height);
  const scale = height / Math.max(...bars);
  context.fillStyle = '#e08a3c';
  bars.forEach((value, bar) =>
    context.fillRect(bar * BAR_WIDTH, height, BAR_WIDTH - 1, -value * scale),
  );
  context.fillStyle = isDarkTheme() ? '#222429c0' : '#f3f2efc0';
  context.fillRect(0, 0, left, height);
  context.fillRect(right, 0, width, height);
}

/** @param {number[]} values @param {Uint8Array | undefined} isSelected  By label alone. */
export function renderTimeline(values, isSelected) {
  if (!sampleTimes.length) return;
  histogramInput = {values, isSelected};
  const [start, end] = getTimeRange();
  findElement('#from').value = String(start / 1000);
  findElement('#to').value = String(end / 1000);
  const scale = histogram.clientWidth / durationMicros;
  drawHistogram(start * scale, end * scale);
}

/** @param {number} x */
function formatTimeAt(x) {
  const fraction = Math.min(Math.max(x / histogram.clientWidth, 0), 1);
  return String(Math.round(fraction * durationMicros) / 1000);
}

const clearTimeRange = () => updateState({from: '', to: ''});

histogram.onpointerdown = ({offsetX, pointerId}) => {
  dragStart = offsetX;
  histogram.setPointerCapture(pointerId);
};
histogram.onpointermove = ({offsetX}) => {
  if (dragStart !== undefined)
    drawHistogram(Math.min(dragStart, offsetX), Math.max(dragStart, offsetX));
};
histogram.onpointerup = ({offsetX}) => {
  if (dragStart === undefined) return;
  const [left, right] = [Math.min(dragStart, offsetX), Math.max(dragStart, offsetX)];
  dragStart = undefined;
  if (right - left < MIN_DRAG_WIDTH) clearTimeRange();
  else updateState({from: formatTimeAt(left), to: formatTimeAt(right)});
};
findElement('#from').onchange = () => updateState({from: findElement('#from').value});
findElement('#to').onchange = () => updateState({to: findElement('#to').value});
findElement('#all-time').onclick = clearTimeRange;
