"""Ctrl-C that Python would drop."""

import signal
import sys
import threading

_DELAY = 0.05  # Seconds for the main thread to leave the finalizer.


def keep_ctrl_c() -> None:
    """Python prints an exception in a finalizer or a weak reference's callback and goes on, even if it is Ctrl-C."""
    if sys.unraisablehook is sys.__unraisablehook__:
        sys.unraisablehook = _interrupt_again


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    main = threading.main_thread()
    if not issubclass(dropped.exc_type, KeyboardInterrupt):
        sys.__unraisablehook__(dropped)
    elif main.is_alive():  # Otherwise the process is ending already.
        timer = threading.Timer(_DELAY, signal.pthread_kill, (main.ident, signal.SIGINT))
        timer.daemon = True
        timer.start()
