import json
from argparse import Namespace

from rich.filesize import decimal

from voxkiln.pipeline.running.cache import Cache
from voxkiln.pipeline.running.pruning import KINDS, entries, prune
from voxkiln.runtime.storage import cache_folder


def run(arguments: Namespace) -> int:
    cache, pruning = Cache(cache_folder()), arguments.action == "prune"
    found = prune(cache, arguments.days) if pruning else list(entries(cache))
    sizes = {kind: [entry.bytes for entry in found if entry.kind == kind] for kind in KINDS}
    stages = sorted((entry for entry in found if entry.kind == "stages"), key=lambda entry: -entry.bytes)
    if arguments.json:
        kinds = {kind: {"entries": len(each), "bytes": sum(each)} for kind, each in sizes.items()}
        listed = [
            {"stage": entry.stage, "bytes": entry.bytes, "idle_days": entry.idle_days, "outdated": entry.outdated}
            for entry in stages
        ]
        print(json.dumps({"folder": str(cache.root), "kinds": kinds, "stages": listed}, indent=2))
        return 0
    for kind, each in sizes.items():
        print(f"{kind:<18}{decimal(sum(each)):>11}  {len(each)} {'entry' if len(each) == 1 else 'entries'}")
        for entry in stages if kind == "stages" and not pruning else ():
            remark = "outdated" if entry.outdated else f"unused for {entry.idle_days:.0f} days"
            print(f"  {entry.stage or '(damaged)':<16}{decimal(entry.bytes):>11}  {remark}")
    print(f"{decimal(sum(entry.bytes for entry in found))} {'deleted from' if pruning else 'in'} {cache.root}")
    print("Downloads are in the hub client's own cache: see `hf cache ls`.")
    return 0
