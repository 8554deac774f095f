import pytest

from sisyphus.inspection.headline import error_in

HANDLED = """
import traceback
try:
    {}["first"]
except KeyError:
    traceback.print_exc()
print("going on", flush=True)
"""
USER_ERROR = "raise type('Mistake', (Exception,), {'user_error': True})"
#: After a handled exception: how the task ends, and how its headline starts and ends.
ENDINGS = {
    "named": ("raise type('Diverged', (Exception,), {})('loss is nan')", "", "Diverged: loss is nan"),
    "exit": ("sys.exit(3)", "SystemExit: 3", ""),
    "user": (f"{USER_ERROR}('no corpus\\nCheck the path.')", "recipe/toy.py:", ": no corpus"),
    "long": ("raise ValueError('shapes differ\\n' + 'OSError: detail\\n' * 60)", "ValueError: shapes differ", "differ"),
    "chained": ("try: 1 / 0\nexcept Exception: raise OSError('the last')", "OSError: the last", ""),
    "program": ("python('raise MemoryError(7)')", "MemoryError: 7", ""),
    "silent_program": (f"python({HANDLED + 'exit(4)'!r})", "subprocess.CalledProcessError", "exit status 4."),
    "crashed_program": ("python('import os; os.kill(os.getpid(), 1)')", "subprocess.Called", "SIGHUP: 1>."),
    "kill": ("os.kill(os.getpid(), signal.SIGKILL)", "Interrupted: killed by SIGKILL", ""),
    "hangup": ("os.kill(os.getpid(), signal.SIGHUP)", "Interrupted: killed by SIGHUP", ""),
    "term": ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", "Interrupted: terminated by SIGTERM", ""),
    "vanished": ("os._exit(0)", "Interrupted: the worker ended without a word", ""),
}


def test_the_headline_is_how_the_worker_ended(lab):
    lab.config("\n".join(f"target({name!r}, code={HANDLED + code!r})" for name, (code, _, _) in ENDINGS.items()))
    lab.run(status=1)
    errors = {row["id"].partition(".")[2]: row["error"] for row in lab.json("status")["jobs"]}
    for name, (_, start, end) in ENDINGS.items():
        assert errors[name].startswith(start) and errors[name].endswith(end), (name, errors[name])


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    f()\n'
EARLIER = f"{TRACEBACK}KeyError: 'first'\ngoing on\n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (f"{EARLIER}{TRACEBACK}lab.Diverged: nan", "lab.Diverged: nan"),
        (f"{EARLIER}recipe/a.py:3: no corpus", "recipe/a.py:3: no corpus"),
        (f"{EARLIER}merope: error: no file\nThe runtime failed; the cause is above.", "merope: error: no file"),
        (f"{EARLIER}[rank1]: {TRACEBACK.splitlines()[0]}\n[rank1]:   File\n[rank1]: Oom: 2 GiB", "[rank1]: Oom: 2 GiB"),
        ("one\ntwo", "two"),
        ("", "It has failed, and its log does not say why."),
    ],
)
def test_logs_that_do_not_mark_the_failure(log, expected):
    assert error_in(log) == expected
