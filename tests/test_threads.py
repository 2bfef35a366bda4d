import os
import signal
import threading

from fleet.threads import run_uninterruptibly


def test_uninterruptible_work_outlasts_ctrl_c():
    heard, waiting = threading.Event(), threading.Event()

    def work():
        waiting.wait(0.3)
        os.kill(os.getpid(), signal.SIGINT)
        return heard.wait(30)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert run_uninterruptibly(work, heard.set)
    finally:
        signal.signal(signal.SIGINT, before)
