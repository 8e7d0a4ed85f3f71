"""Check each sense beside theory and recordings. Redraw the docs' images and write the tables of docs/validation.md."""

from argparse import ArgumentParser

from validation.charts import SHEETS
from validation.figures import run_measurements

if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m validation", description=__doc__)
    run_measurements(parser, {sheet.name: sheet.measure for sheet in SHEETS})
