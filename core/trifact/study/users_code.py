"""Call a user's function, and say what went wrong in it."""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from trifact.study.trial_block import storable

_FRAMES_AT_EACH_END = 3
_GLOBAL = np.random.PCG64(0)
_UNTOUCHED = _GLOBAL.state


class TrialFault(BaseException):
    """Ends a trial with this cause. Not an Exception, so that a user's `except` lets it by."""


def call_users(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A traceback is shown from here on."""
    return function(*arguments, **keywords)


def call_pure(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """As `call_users`, for a function that must draw only from the generator that it is given."""
    if get_bit_generator() is not _GLOBAL or _GLOBAL.state != _UNTOUCHED:
        _GLOBAL.state = _UNTOUCHED
        set_bit_generator(_GLOBAL)  # whose state is far quicker to read than MT19937's
    result = call_users(function, *arguments, **keywords)
    if get_bit_generator() is not _GLOBAL or _GLOBAL.state != _UNTOUCHED:
        raise TrialFault(
            f"{function.__name__} used NumPy's global generator, so its trials cannot be repeated. "
            "Draw from `rng`, and give a library `random_state=int(rng.integers(2**32))`"
        )
    return result


def cause_of(error: BaseException) -> str:
    """The error, then its traceback from where it enters a user's code, if it does."""
    first = str(error) if isinstance(error, TrialFault) else f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, TrialFault):
        del frames[-1:]  # whatever raised it is ours
    entries = [at for at, frame in enumerate(frames) if frame.name == call_users.__name__]
    shown = [f for f in frames[entries[0] + 1 :] if f.filename[:7] != "<frozen"] if entries else []
    del shown[_FRAMES_AT_EACH_END:-_FRAMES_AT_EACH_END]
    lines = (f'  File "{f.filename}", line {f.lineno}, in {f.name}\n    {f.line}' for f in shown)
    return storable("\n".join([first[:500], *(line.rstrip() for line in lines)]))
