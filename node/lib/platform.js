// Where the package runs. Unsupported versions of Node must be able to parse this file.
'use strict';

const MIN_NODE_VERSION = 24;

function checkPlatform() {
  if (process.platform !== 'linux')
    throw new Error(`stackpipe: the platform is ${process.platform}, but only Linux is supported`);
  if (parseInt(process.versions.node) < MIN_NODE_VERSION)
    throw new Error(
      `stackpipe: Node ${process.versions.node} is too old: use Node ${MIN_NODE_VERSION} or later`,
    );
}

module.exports = {checkPlatform};
