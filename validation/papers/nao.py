"""The tables of docs/nao.md."""

from validation.figures import Figures, Place, format_table
from validation.papers.results import Results

# The rows of the paper's tables that the page shows, by the table's number.
NETWORKS = {
    4: ("Visual shape", "Colour", "Visual texture", "Haptic shape", "Weight", "Haptic texture", "Hardness"),
    6: ("Monolithic", "Modality-based", "Brain-inspired"),
}
SINGLE_SENSES = ("Sight alone", "Joints and currents alone", "Sound alone")
FUSION = "Fusion by reliability"


def tabulate(results: Results) -> Figures:
    """Make the page's tables and the README's sentence.

    Args:
        results: Of `polysense reproduce nao`.
    """
    network_rows = []
    for number, labels in NETWORKS.items():
        for label in labels:
            prefix = f"Table {number}, {label.lower().replace('-', ' ')}"
            optimistic = f"{prefix}, the paper's protocol, %"
            honest = results.format(f"{prefix}, honest protocol, %")
            network_rows.append(
                [label, results.format_published(optimistic, ".1f"), results.format(optimistic), honest]
            )

    models = [metric.removesuffix(", mixed, %") for metric in results.list_metrics() if metric.endswith(", mixed, %")]
    strategy = next(model for model in models if model.startswith("The best strategy"))
    baselines = [model for model in models if model.endswith((", whitened", ", compact"))]
    baseline = max(baselines, key=lambda model: results.read(f"{model}, mixed, %"))
    labelled_models = {
        "The best strategy": strategy,
        **{sense: sense for sense in SINGLE_SENSES},
        f"**{FUSION}**": FUSION,
        f"The best plain baseline: {baseline.partition(',')[0].lower()}": baseline,
    }
    fusion_rows = [
        [label, results.format(f"{model}, mixed, %"), results.format(f"{model}, uncontrolled, %")]
        for label, model in labelled_models.items()
    ]
    headline = (
        f"- On the simulated NAO, fusion by reliability names {results.format(f'{FUSION}, mixed, %')}% of objects, "
        f"against {results.format(f'{strategy}, mixed, %', '.0f')}% for the paper's best strategy."
    )
    network_header = ["Network", "Paper (real)", "Its protocol", "Honest"]
    fusion_header = ["Honest protocol", "Mixed 3:1, as in the paper", "Uncontrolled"]
    return {
        Place("docs/nao.md", "networks"): format_table(network_header, network_rows),
        Place("docs/nao.md", "fusion"): format_table(fusion_header, fusion_rows),
        Place("README.md", "nao"): headline,
    }
