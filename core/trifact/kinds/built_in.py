"""The registry before any plug-in."""

from trifact.kinds import bounds, recovery, spectral, splitting
from trifact.model.laws import LAWS
from trifact.study.registry import Registry

BUILT_IN = Registry((*bounds.PARTS, *recovery.PARTS, *spectral.PARTS, *splitting.PARTS, *LAWS))
