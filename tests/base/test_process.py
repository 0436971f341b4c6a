import subprocess
import sys

import pytest

SCRIPT = """
import signal, time
from nqtm.base.process import keep_ctrl_c

class Interrupted:
    def __del__(self):
        raise KeyboardInterrupt

{}
keep_ctrl_c()
try:
    Interrupted()
    for _ in range(500):
        time.sleep(0.02)
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.parametrize("system", ["", "del signal.pthread_kill"], ids=["this system", "without pthread_kill"])
def test_ctrl_c_in_a_finalizer_still_stops(system):
    script = SCRIPT.format(f"signal.signal(signal.SIGINT, signal.default_int_handler)\n{system}")
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("stopped\n", "")
