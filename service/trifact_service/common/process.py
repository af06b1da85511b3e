"""What every trifact process sets up first."""

import gc
import logging


def configure_process(log_level: int) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("trifact_service").setLevel(log_level)
    # At the default of 700, collecting takes a quarter of the time spent on many small cells.
    gc.set_threshold(50_000)
