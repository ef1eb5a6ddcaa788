#!/bin/sh
# The arm64 build of the command, for tests that run it as their own.
build=$(dirname "$0")/../../build
exec qemu-aarch64 -L "$build/arm64-root" "$build/arm64/stackpipe" "$@"
