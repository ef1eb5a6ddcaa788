#!/usr/bin/env bash
# Runs in a clean Debian root, as a user with sudo. /given holds the packages, the Collector and a
# bare repository.
set -euxo pipefail
cd

# run_main_job STACKPIPE PRODUCER
run_main_job() {
  rm -rf out
  "$1" convert - -o app.pb.gz -o app.otlp <<'END'
{"startTime": 0, "endTime": 2000, "topDownRoot": {"children": [{"name": "work", "hitCount": 2}]}}
END
  "$1" top app.otlp | grep work
  "$1" serve --socket socket --out-dir out &
  until [[ -S socket ]]; do kill -0 $! && sleep 0.1; done
  if [[ -n ${2:-} ]]; then
    STACKPIPE_SOCKET=socket "$2"
  else
    "$1" send --socket socket app.pb.gz
  fi
  kill $!
  wait $!
  "$1" top out | grep -E 'hash|work'
}

sudo apt-get install -y -qq --no-install-recommends /given/*.deb git >/dev/null
getent passwd stackpipe
run_main_job stackpipe

git clone -q file:///given/stackpipe.git
(cd stackpipe && ./dev demo && ./dev test)
PATH=$PWD/stackpipe/build/toolchain/bin:$PATH

# The installed package and the npm tarball, on both supported Nodes and with no compiler to fall back on.
npm install --silent --ignore-scripts /given/stackpipe-*.tgz
for node in node stackpipe/build/toolchain/node24/bin/node; do
  CC=false CXX=false stackpipe run -o node.pb.gz -- "$node" stackpipe/examples/app.js
  stackpipe top node.pb.gz | grep app.js
  CC=false CXX=false "$node" -e "const {time} = require('stackpipe');
    time.start();
    require('./stackpipe/examples/app.js');
    require('assert').ok(time.stop().length);"
done

# The installed daemon and Node package export to the real Collector.
cp /given/collector stackpipe/build/
STACKPIPE_BINARY=/usr/bin/stackpipe STACKPIPE_NODE_PACKAGE=/usr/lib/stackpipe/node \
  node --test stackpipe/tests/interop/credential_rotation.test.js

build_consumer() {
  cmake -S stackpipe/tests/packaging/consumer -B "$1" -G Ninja -DEXAMPLE="$PWD/stackpipe/examples/producer.c" "${@:2}"
  cmake --build "$1"
}
build_consumer installed
run_main_job stackpipe installed/producer
sudo apt-get remove -y -qq stackpipe >/dev/null
build_consumer fetched -DSOURCE=file:///given/stackpipe.git
run_main_job fetched/_deps/stackpipe-build/stackpipe fetched/producer
