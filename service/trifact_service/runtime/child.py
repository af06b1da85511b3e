"""The supervised process: a scheduler, a Ray head or a Ray node. See `supervisor`."""

import json
import logging
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from trifact_service.common.problems import Unavailable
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
        "%s at %s; this machine is %s, and gives trials %d CPUs and %d MiB",
        "The head is ready" if options.is_head else "Joined the head",
        options.address,
        node.ip,
        node.grant.cpus,
        node.grant.memory // 2**20,
    )
    while not stop.wait(0.5):
        node.raise_if_dead()


def _schedule(orders: dict[str, Any], options: NodeOptions, stop: threading.Event) -> None:
    from trifact.plugins.installed import Installed
    from trifact_service.scheduler.loop import Scheduler
    from trifact_service.store.database import Database
    from trifact_service.store.lease import Lease

    lease = Lease(Database(orders["database"]), orders["holder"])
    try:
        Scheduler(lease, options, Installed(Path(orders["plugins"])), orders["since"], stop).run()
    except Exception as error:
        with suppress(Unavailable):
            lease.release(_cause(error))
        raise


def _cause(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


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
        is_detailed = log.isEnabledFor(logging.DEBUG)
        log.error("%s: %s", type(error).__name__, _cause(error), exc_info=is_detailed)
        leave(1)
    leave(0)


if __name__ == "__main__":
    main()
