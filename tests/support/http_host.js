// A daemon with `--listen`, and clients of its receiver.
import {once} from 'node:events';
import net from 'node:net';
import {Host} from './daemon.js';
import {decodePprof} from './decode.js';

export class HttpHost extends Host {
  async listen({args = [], ...options} = {}) {
    await this.serve({...options, args: ['--listen', '127.0.0.1:0', ...args]});
    this.url = /receiving at (\S+)/.exec(this.daemon.log)[1];
  }

  // Writes a token file, and returns the section of a tenant that has it.
  addTenant(name, token, settings = '') {
    this.write(`${name}.token`, `${token}\n`);
    return `[tenant ${name}]\ntoken_file = ${name}.token\n${settings}\n`;
  }

  async post(path, body, headers = {}) {
    const response = await fetch(this.url + path, {method: 'POST', body, headers, duplex: 'half'});
    return {status: response.status, headers: response.headers, text: await response.text()};
  }

  // Opens a connection and writes `text`. `socket.ended` resolves to all that was received.
  async connect(text) {
    const {hostname, port} = new URL(this.url);
    const socket = net.connect(Number(port), hostname);
    socket.received = '';
    socket.on('data', data => (socket.received += data));
    socket.on('error', () => {});
    socket.ended = new Promise(resolve => socket.on('close', () => resolve(socket.received)));
    await once(socket, 'connect');
    socket.write(text);
    return socket;
  }

  // The stored profiles under `directory`, each with its `name` and its `resource`.
  readProfiles(directory) {
    return this.list(`out/${directory}`)
      .filter(name => name.endsWith('.pb.gz'))
      .map(name => {
        const profile = decodePprof(this.path(`out/${directory}/${name}`));
        const attributes = profile.comments.map(text => /^resource:(.*?)=(.*)/s.exec(text));
        const resource = Object.fromEntries(
          attributes.filter(Boolean).map(match => match.slice(1)),
        );
        return {...profile, name, resource};
      });
  }
}
