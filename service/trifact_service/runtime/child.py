"""The supervised process: a scheduler, a Ray head or a Ray node. See `supervisor`."""

import json
import logging
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

from trifact_service.common.process import configure_process
from trifact_service.runtime.supervisor import sweep
from trifact_worker.node import LocalNode, NodeOptions

log = logging.getLogger("trifact_service.runtime.child")

_EXIT_SECONDS = 4


def _host_node(options: NodeOptions, stop: threading.Event) -> None:
    announced = False
    while True:
        try:
            node = LocalNode(options, with_driver=False)
            break
        except ConnectionError as error:
            if not announced:
                log.warning("Waiting: %s", error)
            announced = True
            if stop.wait(1):
                return
    log.info(
        "%s at %s", "The head is ready" if options.is_head else "Joined the head", options.address
    )
    while not stop.wait(0.5):
        node.raise_if_dead()


def _schedule(orders: dict[str, Any], options: NodeOptions, stop: threading.Event) -> None:
    from trifact.plugins.installed import Installed
    from trifact_service.scheduler.loop import Scheduler
    from trifact_service.store.database import Database
    from trifact_service.store.lease import Lease

    lease = Lease(Database(orders["database"]), orders["holder"])
    Scheduler(lease, options, Installed(Path(orders["plugins"])), orders["since"], stop).run()


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    configure_process(orders["log_level"])
    os.chdir(orders["folder"])  # Ray puts the working folder on its workers' import path
    stop = threading.Event()

    def leave(status: int) -> NoReturn:
        sweep(os.getpid(), orders["folder"])
        os._exit(status)

    def stop_with_parent() -> None:
        os.read(0, 1)  # returns when the supervisor closes the pipe, or dies
        stop.set()
        time.sleep(_EXIT_SECONDS)
        leave(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    options = NodeOptions(Path(orders["folder"]), **orders["node"])
    try:
        if orders["role"] == "scheduler":
            _schedule(orders, options, stop)
        else:
            _host_node(options, stop)
    except BaseException as error:
        cause = str(error).strip().partition("\n")[0]
        log.error("%s: %s", type(error).__name__, cause, exc_info=log.isEnabledFor(logging.DEBUG))
        leave(1)
    leave(0)


if __name__ == "__main__":
    main()
