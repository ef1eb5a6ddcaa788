"""Commits profile.raw to the daemon at argv[1], as a producer of release 0.1 does."""

import mmap
import socket
import struct
import sys
from pathlib import Path

RING_HEADER_SIZE = 65536

channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
channel.connect(sys.argv[1])
channel.send(struct.pack("4sIQq128s128s", b"spip", 1, 0, 0, b"shop", b""))
_, (ring_fd,), _, _ = socket.recv_fds(channel, 412, 1)

ring = mmap.mmap(ring_fd, 0)
part = Path(__file__).with_name("profile.raw").read_bytes()
ring[RING_HEADER_SIZE : RING_HEADER_SIZE + len(part)] = part
struct.pack_into("Q", ring, 0, len(part))
channel.send(b"\0")
