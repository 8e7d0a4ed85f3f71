# The public API. `lazy_loader` reads this file too, so type checkers see exactly what there is.
from .evaluation import RandomAgent as RandomAgent
from .evaluation import evaluate as evaluate
from .identify import Identify as Identify
from .training import train as train
from .wrappers import History as History
from .wrappers import LogMel as LogMel
from .wrappers import Scaled as Scaled
from .wrappers import SmallImages as SmallImages
