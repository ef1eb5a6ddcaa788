"""Burns CPU under the Pyroscope SDK, until it is killed. Usage: sender.py URL PASSWORD"""

import sys
import time

import pyroscope


def burn_cpu() -> None:
    deadline = time.monotonic() + 0.01
    while time.monotonic() < deadline:
        pass


pyroscope.configure(
    application_name="python-app",
    server_address=sys.argv[1],
    basic_auth_username="ignored",
    basic_auth_password=sys.argv[2],
    tags={"region": "eu west"},
    upload_interval=1,
)
while True:
    burn_cpu()
    time.sleep(0.005)
