"""A program is a list of steps, each of which prints what it saw. A failure is printed too, so that one run shows all."""
import os
import sys
import traceback

URL = os.environ["DATABASE_URL"]


def show(*values):
    print("  ", *values)


def step(body):
    print(body.__name__)
    try:
        body()
    except Exception as error:
        print("FAILED", type(error).__name__, error)
        traceback.print_exc(limit=3, file=sys.stderr)


def refusal(body):
    """The SQLSTATE with which the server refuses the call."""
    try:
        body()
    except Exception as error:
        cause = error if hasattr(error, "sqlstate") else error.__cause__
        return cause.sqlstate
    raise AssertionError("it was not refused")
