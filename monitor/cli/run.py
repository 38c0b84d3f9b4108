"""Watch the config's Kafka topics, and serve metrics and a status page.

A first start reads the topics from their beginning; later ones go on from the state. SIGTERM or Ctrl-C
stops it. SIGHUP reloads the config; a bad one is refused, and the old one keeps running.
"""

import argparse
import logging

from monitor.cli.options import add_config

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(args: argparse.Namespace) -> None:
    from monitor.config.load import load_settings
    from monitor.daemon.clock import SteadyClock
    from monitor.daemon.daemon import Daemon
    from monitor.daemon.logs import set_up_logs
    from monitor.daemon.signals import obey_signals

    daemon = Daemon(lambda: load_settings(args.config), SteadyClock())
    settings = daemon.settings
    set_up_logs(settings.log)
    obey_signals(daemon)
    with daemon:
        models, broker = ", ".join(settings.models), settings.kafka.bootstrap_servers
        log.info(
            "Watching %s on %s; serving %s; state in %s",
            models,
            broker,
            daemon.server.url,
            settings.state_dir,
        )
        daemon.run()
    log.info("Stopped")
