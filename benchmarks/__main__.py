"""Print the tables in `docs/speed.md`."""

import argparse
from itertools import chain

from benchmarks import commands, environments, recognisers, senses, sizes

PEERS = ("Work", "polysense", "Peers", "Ratio")
TABLES = {
    "senses": (
        PEERS,
        lambda: chain(senses.camera(299, 299), senses.camera(1280, 960), senses.skin(), senses.plume(), senses.sound()),
    ),
    "hand": (PEERS, lambda: environments.touch_smell(options.peer_python) if options.peer_python else ()),
    "environments": (PEERS, environments.others),
    "start": (("Import to first step", *environments.ENGINES), commands.starts),
    "workers": (("`generate TouchSmell-v0`", "One worker", "Two", "Ratio"), commands.workers),
    "commands": (("Command", "Small", "Ten times as large"), commands.others),
    "sizes": (("Work", "Small", "Ten times as large"), sizes.rows),
    "storage": (PEERS, sizes.storage),
    "recognisers": (PEERS, recognisers.beside_peers),
    "models": (("Fitting; a prediction", "110 samples", "1,100"), recognisers.models),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tables", nargs="*", default=TABLES, help=f"some of {', '.join(TABLES)} (default: all)")
parser.add_argument("--peer-python", help="a Python with benchmarks/peers.txt; without it, the hand is left out")
options = parser.parse_args()
for headings, rows in map(TABLES.__getitem__, options.tables):
    print("\n|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for row in rows():
        print("|", " | ".join(row), "|", flush=True)
