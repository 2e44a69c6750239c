import re
import signal
from argparse import Namespace
from contextlib import nullcontext, suppress
from pathlib import Path

from voxkiln.runtime.console import keep_text_private, note, warn
from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.serve.app import create_app
from voxkiln.runtime.serve.hosts import origin_of
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.live.wyoming import WyomingServer
from voxkiln.runtime.serve.models import Listing, opened, recordings_in
from voxkiln.runtime.serve.names import KEY_VARIABLE, api_key, model_name
from voxkiln.runtime.serve.server import (
    is_loopback,
    leave_soon,
    listen,
    listen_for_wyoming,
    log_requests,
    server_for,
    url_of,
)

_NAMED = re.compile(r"([\w.-]+)=(.+)")


def run(arguments: Namespace) -> int:
    wanted, key = listings(arguments.words, arguments.target, arguments.lexicon), api_key()
    if key and not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY_VARIABLE} has characters that an HTTP header cannot carry. Use ASCII.")
    recordings = recordings_in(Path(arguments.voices).expanduser()) if arguments.voices else {}
    limits = Limits(arguments.max_characters, arguments.queue, arguments.rate_limit)
    origins = [origin_of(url) for url in arguments.allow_origin]
    # Bind the port first, so that a busy port is reported before the slow loading of the models.
    with (
        listen(arguments.host, arguments.port) as listener,
        listen_for_wyoming(arguments.wyoming) if arguments.wyoming else nullcontext() as for_wyoming,
        opened(wanted, recordings, limits.queue) as models,
    ):
        if not key and not is_loopback(listener):
            warn(f"anyone who can reach this machine can use the server. Set {KEY_VARIABLE} to require a key.")
        hosts = [arguments.host, *arguments.allow_host] if is_loopback(listener) or arguments.allow_host else None
        app = create_app(models, limits, key, hosts, origins=origins, public_lists=arguments.public_lists)
        wyoming = WyomingServer(for_wyoming, models, limits, app.state.access) if for_wyoming else None
        if for_wyoming:
            note(f"Wyoming is on {url_of(for_wyoming, 'tcp')}")
            if not is_loopback(for_wyoming):
                warn("Wyoming has no key, so anyone who can reach that address can use the voices.")
        log_requests()
        keep_text_private()
        # uvicorn raises the signal again once it has stopped, and the models still have to be closed then.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            note(f"Serving on {url_of(listener)} (try /webui)")
            server_for(app, wyoming).run([listener])
        leave_soon()
    return 0


def listings(words: list[str], targets: list[str], lexicon: str | None = None) -> list[Listing]:
    """The models to serve, from words of the form `[NAME=]BUNDLE` and targets of the form `[NAME:]TARGET`."""
    places: dict[str, str] = {}
    for word in words:
        named = None if Path(word).exists() else _NAMED.fullmatch(word)
        name, place = named.groups() if named else (model_name(word), word)
        if name in places:
            raise InputError(f"{places[name]} and {place} would both be served as {name}. Give one as NAME={place}.")
        places[name] = place
    target_of = {name: target for name, _, target in (word.rpartition(":") for word in targets)}
    if strays := sorted(target_of.keys() - {"", *places}):
        raise unknown("model in --target", strays[0], places)
    return [Listing(name, place, target_of.get(name, target_of.get("")), lexicon) for name, place in places.items()]
