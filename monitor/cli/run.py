"""Watch the config's Kafka topics, and serve metrics and a status page.

A first start reads the topics from their beginning; later ones go on from the state. SIGTERM or Ctrl-C
stops it. SIGHUP reloads the config; a bad one is refused, and the old one keeps running.
"""

import argparse
import logging
import os
import signal

from monitor.cli.options import add_config
from monitor.errors import Failure, UserError

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(args: argparse.Namespace) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the config has not been read yet
    os.umask(0o077)  # for the files that RocksDB makes

    from monitor.config.load import load_settings
    from monitor.daemon.clock import SteadyClock
    from monitor.daemon.daemon import Daemon
    from monitor.daemon.logs import set_up_logs
    from monitor.daemon.signals import obey_signals

    daemon = Daemon(lambda: load_settings(args.config), SteadyClock())
    settings = daemon.settings
    set_up_logs(settings.log)
    obey_signals(daemon)
    try:
        with daemon:
            models, broker = ", ".join(settings.models), settings.kafka.bootstrap_servers
            url = daemon.server.url
            log.info("Watching %s on %s; serving %s; state in %s", models, broker, url, settings.state_dir)
            daemon.run()
    except Exception as error:
        if daemon.settings.log.format != "json":
            raise
        # A collector that expects JSON must not lose the line that matters most.
        log.critical("%s", error, exc_info=not isinstance(error, UserError | Failure | OSError))
        raise SystemExit(2 if isinstance(error, UserError) else 1) from None
    log.info("Stopped")
