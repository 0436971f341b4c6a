"""Run a Python module for only as long as the parent lives: `python -m nqtm.deployments.tether MODULE ARGUMENT...`.

The parent holds this process's standard input open. The system closes it however the parent ends, SIGKILL included.
"""

import os
import runpy
import signal
import sys
import threading

from nqtm.base.process import collect_garbage_less, end_with_parent

if __name__ == "__main__":
    collect_garbage_less()
    threading.Thread(target=end_with_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A script's background job inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
