"""Gas sensitivities and the eleven objects' emissions, fitted to the recordings of Liu et al. (2022).

Only their product is known from data. Its split into so much gas and so much sensitivity is assumed.
"""

import json
from importlib import resources

FITTED = json.loads(resources.files(__package__).joinpath("odours.json").read_bytes())
