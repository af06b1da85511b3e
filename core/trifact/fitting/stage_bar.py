"""Progress bars on standard error."""

from tqdm import tqdm


def progress_bar(stage: str, steps: int, shown: bool) -> tqdm:
    """A bar for a stage of at most `steps` steps. Stages that are over at once show nothing."""
    return tqdm(desc=stage, total=steps, disable=not shown, leave=False, delay=0.3, unit="step")
