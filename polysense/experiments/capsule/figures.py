"""Figures 3, 4 and 6, and what the cameras make of an object."""

import numpy as np

from polysense.agents.skin_grasper import SkinGrasper
from polysense.assets.robots.capsule.nine_fingers import FINGERS, LINK, WIDTH
from polysense.core.signals.colour_maps import pseudo_colour
from polysense.envs.capsule.skin_grasp import skin_grasp
from polysense.envs.env import RigEnv
from polysense.experiments.capsule.classifiers import Pictures
from polysense.recognition.multiview import extract_silhouette
from polysense.recognition.tactile_images import Prints
from polysense.viewer.reports.estimates import Estimate
from polysense.viewer.reports.report import Report


def tell_hand(report: Report, seed: int) -> None:
    report.add_section("Figures 3 and 4: the skin", "All simulated. Rows run from the knuckle, at the top, to the tip.")
    env = RigEnv(skin_grasp, ["soft_studded"], engine="mujoco", render_mode="rgb_array", duration=5.0)
    first, info = env.reset(seed=seed)
    observation, agent = first, SkinGrasper(env, grip=1.2)
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
    carving, prints, skin, world = agent.findings.carving, Prints(env.specs["skin"]), observation["skin"], env.world
    assert carving is not None and world is not None
    with report.add_figure(
        "The hand; one camera's first picture, with the outline; and the carved shape.", 1, 3, 2.8
    ) as axes:
        axes[0].imshow(env.render())
        axes[1].imshow(first["camera_1"])
        axes[1].contour(extract_silhouette(first["camera_1"]), [0.5], colors="red", linewidths=0.7)
        points = carving.points[np.argsort(-carving.points[:, 1])] * 1000
        axes[2].scatter(points[:, 0], points[:, 2], 11, points[:, 1], marker="s", cmap="copper_r", lw=0)
        axes[2].set(aspect=1, xlabel="mm", ylabel="mm")
        for ax in axes[:2]:
            ax.axis("off")
    grey, box = skin[0], {"extent": (0, 1000 * WIDTH, 3000 * LINK, 0), "interpolation": "nearest"}
    top = float(prints.pressure(skin).max())
    with report.add_figure("Figures 3 and 4: finger A's last pad, on a soft studded ball.", 1, 4, 3.6) as axes:
        axes[0].imshow(grey, cmap="gray", **box)
        axes[1].imshow(prints.sharpened(grey), cmap="gray", vmin=0, **box)
        axes[2].imshow(prints.edges(grey), cmap="gray", **box)
        axes[3].imshow(pseudo_colour(prints.pressure(grey) / top), **box)
        for ax, title in zip(
            axes, ("Grey, 16 bits", "Sharpened", "Edges", f"Pseudo-colour, to {top:.0f} kPa"), strict=True
        ):
            ax.set(title=title, ylim=(3000 * LINK, 2000 * LINK), xlabel="mm")
    with report.add_figure(
        "All nine 180 x 180 matrices, as they are stored. Pixels are longer than they are wide.", 1, 9, 1.5
    ) as axes:
        for ax, name, each in zip(axes, FINGERS, skin, strict=True):
            ax.imshow(pseudo_colour(prints.pressure(each) / top))
            ax.set(title=name, xticks=[], yticks=[])
    true = world.forces[world.scene.body(0), : len(env.rig.robot.links)].sum()
    felt = sum(prints.contact(each).force for each in skin)
    report.add_result("Eq. 8's force over the engine's, in this grasp", "simulated", Estimate.exact(float(felt / true)))


def tell_samples(report: Report, caption: str, pictures: Pictures, columns: int) -> None:
    """One of each class upright, and another below it turned."""
    classes, turned = np.unique(pictures.labels), pictures.turned().values
    bands = -(-len(classes) // columns)
    with report.add_figure(caption, 2 * bands, columns, 1.1) as axes:
        for ax in axes:
            ax.axis("off")
        for i, name in enumerate(classes):
            own, place = np.flatnonzero(pictures.labels == name), i // columns * 2 * columns + i % columns
            for ax, picture in zip(
                axes[[place, place + columns]], (pictures.values[own[0]], turned[own[-1]]), strict=True
            ):
                ax.imshow(
                    np.sqrt(picture.clip(0)), cmap="gray", vmin=0, vmax=np.sqrt(np.quantile(pictures.values, 0.999))
                )
            axes[place].set_title(name.replace("_", " "), size=7.5)
