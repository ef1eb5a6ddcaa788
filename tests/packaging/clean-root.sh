#!/usr/bin/env bash
# Makes a clean Debian 12 under build/, and runs inside.sh there. It needs root.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly root=build/clean-root
rm -rf --one-file-system $root
debootstrap --variant=minbase --include=sudo bookworm $root >/dev/null
mkdir $root/given
cp build/package/*.{deb,tgz} build/collector tests/packaging/inside.sh $root/given
git clone -q --bare --no-hardlinks . $root/given/stackpipe.git
cp /etc/hosts /etc/resolv.conf $root/etc
chroot $root useradd -m user
chroot $root chown -R user /given
echo 'user ALL=(ALL) NOPASSWD: ALL' >$root/etc/sudoers.d/user
chroot $root apt-get update -qq

# A machine behind a package mirror names a script here that sets up the root for it.
[[ -z ${PREPARE_ROOT:-} ]] || "$PREPARE_ROOT" $root

# The mounts go away with the namespace.
unshare --mount sh -ec "mount -t proc proc $root/proc; mount --rbind /dev $root/dev
  chroot $root su - user -c 'bash /given/inside.sh'"
