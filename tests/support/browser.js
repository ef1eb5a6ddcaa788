// Debian's Chromium or Firefox, headless.
import {execFileSync} from 'node:child_process';
import puppeteer from 'puppeteer-core';

const findCommand = name =>
  execFileSync('sh', ['-c', 'command -v "$0"', name], {encoding: 'utf8'}).trim();

export function launchBrowser(name = 'chromium') {
  if (name === 'firefox')
    return puppeteer.launch({browser: name, executablePath: findCommand('firefox-esr')});
  return puppeteer.launch({
    executablePath: findCommand('chromium'),
    args: [
      '--disable-quic',
      '--disable-gpu',
      '--disable-component-update',
      ...(process.getuid() === 0 ? ['--no-sandbox'] : []),
    ],
  });
}
