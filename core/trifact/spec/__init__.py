"""The experiment spec: reading it, checking it and expanding it into cells."""

from trifact.spec.documents import read_document
from trifact.spec.plan import Plan, PlannedCell, plan_experiment
from trifact.spec.schema import Spec, Stop, parse_spec

__all__ = ["Plan", "PlannedCell", "Spec", "Stop", "parse_spec", "plan_experiment", "read_document"]
