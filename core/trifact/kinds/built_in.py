"""The registry before any plug-in."""

from trifact.kinds import bounds, recovery, spectral, splitting
from trifact.kinds.appendix import with_appendix
from trifact.model.laws import LAWS
from trifact.study.registry import Registry

BUILT_IN = with_appendix(
    Registry((*bounds.PARTS, *recovery.PARTS, *spectral.PARTS, *splitting.PARTS, *LAWS))
)
