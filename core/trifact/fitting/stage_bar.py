"""Progress bars on standard error."""

from tqdm import tqdm

from trifact.common.terminal import is_watched


def progress_bar(stage: str, steps: int | None, shown: bool) -> tqdm:
    """A bar for a stage of at most `steps` steps. Stages that are over at once show nothing."""
    hidden = not (shown and is_watched())
    return tqdm(desc=stage, total=steps, disable=hidden, leave=False, delay=0.3, unit="step")
