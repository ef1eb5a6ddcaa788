// `node --require stackpipe/register` profiles this thread into the daemon. If it cannot, the
// program runs on. Under --permission no other file may be readable, so this one handles all errors.
'use strict';
const {getEnvironmentData, setEnvironmentData} = require('worker_threads');

const FAILURE_KEY = 'stackpipe.failure';

/** @param {NodeJS.ErrnoException} error @returns {string} */
function describeError(error) {
  if (error.cause instanceof Error && process.permission) return describeError(error.cause);
  if (process.permission && /^ERR_(ACCESS_DENIED|DLOPEN_DISABLED)$/.test(String(error.code)))
    return `with --permission, Node also needs --allow-addons --allow-fs-read=${__dirname}`;
  return String(error.message)
    .split('\n')[0]
    .replace(/^stackpipe: /, '');
}

/** Workers inherit environment data, so they do not repeat the message. @param {string} message */
function reportFailure(message) {
  if (getEnvironmentData && getEnvironmentData(FAILURE_KEY) === message) return;
  if (setEnvironmentData) setEnvironmentData(FAILURE_KEY, message);
  try {
    require('fs').writeSync(2, `stackpipe: ${message}; not profiling\n`);
  } catch {
    // The program has closed its stderr.
  }
}

try {
  require('./lib/platform').checkPlatform();
  require('./lib/continuous').startContinuousProfiling();
} catch (error) {
  reportFailure(describeError(/** @type {Error} */ (error)));
}
