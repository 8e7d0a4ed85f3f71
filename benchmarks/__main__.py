"""Print the table in `docs/speed.md`."""

import argparse
import itertools

from benchmarks import environments, recognisers, senses

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--peer-python", help="a Python with benchmarks/peers.txt installed; without it, the hand is left out"
)
peer = parser.parse_args().peer_python
print("| Work | polysense | Peers | Ratio |\n|---|---|---|---|")
works = (
    recognisers.rows(),
    senses.camera(299, 299),
    senses.camera(1280, 960),
    senses.skin(),
    senses.plume(),
    senses.sound(),
)
for row in itertools.chain(*works, environments.touch_smell(peer) if peer else (), environments.others()):
    print("|", " | ".join(row), "|", flush=True)
