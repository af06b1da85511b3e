"""One log format for every process."""

import logging


def configure_logs(level: int) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("trifact_service").setLevel(level)
