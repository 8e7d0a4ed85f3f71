"""Figures 3, 4 and 6, and the visual hull that the cameras make of an object."""

import math

import numpy as np

from polysense.agents.skin_grasper import SkinGrasper
from polysense.assets.robots.capsule.nine_fingers import FINGERS, LINK, WIDTH
from polysense.core.arrays import Array
from polysense.core.signals.colour_maps import pseudo_colour
from polysense.envs.capsule.skin_grasp import skin_grasp
from polysense.envs.env import RigEnv
from polysense.experiments.capsule.classifiers import ImageSet
from polysense.recognition.multiview import extract_silhouette
from polysense.recognition.tactile_images import Prints
from polysense.viewer.reports.estimates import Estimate
from polysense.viewer.reports.report import Report


def report_hand(report: Report, seed: int) -> None:
    """Grasp a soft studded ball, and add what the cameras and the skin gave.

    Args:
        report: The report to add to.
        seed: Of the episode.
    """
    report.add_section("Figures 3 and 4: the skin", "All simulated. Rows run from the knuckle, at the top, to the tip.")
    env = RigEnv(skin_grasp, ["soft_studded"], engine="mujoco", render_mode="rgb_array", duration=5.0)
    observation, info = env.reset(seed=seed)
    first_image = observation["camera_1"]
    agent = SkinGrasper(env, grip=1.2)
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))

    carving = agent.findings.carving
    world = env.world
    assert carving is not None and world is not None
    reader = Prints(env.specs["skin"])
    _plot_cameras(report, np.asarray(env.render()), first_image, carving.points)
    _plot_skin(report, reader, observation["skin"])

    true_force = world.forces[world.scene.body(0), : len(env.rig.robot.links)].sum()
    measured_force = sum(reader.contact(finger).force for finger in observation["skin"])
    ratio = Estimate.exact(float(measured_force / true_force))
    report.add_result("Eq. 8's force over the engine's, in this grasp", "simulated", ratio)


def _plot_cameras(report: Report, scene: Array, camera_image: Array, hull_points: Array) -> None:
    caption = "The hand; one camera's first image, with the silhouette; and the visual hull."
    with report.add_figure(caption, columns=3, height=2.8) as (overview, camera, hull):
        overview.imshow(scene)
        overview.axis("off")
        camera.imshow(camera_image)
        camera.contour(extract_silhouette(camera_image), [0.5], colors="red", linewidths=0.7)
        camera.axis("off")
        far_to_near = np.argsort(-hull_points[:, 1])
        x, depth, z = 1000 * hull_points[far_to_near].T
        hull.scatter(x, z, s=11, c=depth, marker="s", cmap="copper_r", lw=0)
        hull.set(aspect=1, xlabel="mm", ylabel="mm")


def _plot_skin(report: Report, reader: Prints, skin: Array) -> None:
    full_scale = float(reader.pressure(skin).max())
    finger = skin[0]
    link = 1000 * LINK  # mm
    placement = {"extent": (0, 1000 * WIDTH, 3 * link, 0), "interpolation": "nearest"}
    caption = "Figures 3 and 4: finger A's last pad, on a soft studded ball."
    with report.add_figure(caption, columns=4, height=3.6) as axes:
        axes[0].imshow(finger, cmap="gray", **placement)
        axes[1].imshow(reader.sharpened(finger), cmap="gray", vmin=0, **placement)
        axes[2].imshow(reader.edges(finger), cmap="gray", **placement)
        axes[3].imshow(pseudo_colour(reader.pressure(finger) / full_scale), **placement)
        titles = ("Grey, 16 bits", "Sharpened", "Edges", f"Pseudo-colour, to {full_scale:.0f} kPa")
        for ax, title in zip(axes, titles, strict=True):
            ax.set(title=title, ylim=(3 * link, 2 * link), xlabel="mm")

    caption = "All nine 180 x 180 matrices, as they are stored. Pixels are longer than they are wide."
    with report.add_figure(caption, columns=len(FINGERS), height=1.5) as axes:
        for ax, name, image in zip(axes, FINGERS, skin, strict=True):
            ax.imshow(pseudo_colour(reader.pressure(image) / full_scale))
            ax.set(title=name, xticks=[], yticks=[])


def report_samples(report: Report, caption: str, samples: ImageSet, columns: int) -> None:
    """Add a figure with one image of each class upright, and another below it rotated.

    Args:
        report: The report to add to.
        caption: The figure's caption.
        samples: The images to choose from.
        columns: Classes side by side.
    """
    classes = np.unique(samples.labels)
    rotated = samples.rotate().images
    full_scale = np.sqrt(np.quantile(samples.images, 0.999))  # the square root shows light contact
    bands = math.ceil(len(classes) / columns)
    with report.add_figure(caption, 2 * bands, columns, height=1.1) as axes:
        for ax in axes:
            ax.axis("off")
        grid = axes.reshape(bands, 2, columns)
        for i, label in enumerate(classes):
            band, column = divmod(i, columns)
            upper, lower = grid[band, :, column]
            indices = np.flatnonzero(samples.labels == label)
            for ax, image in ((upper, samples.images[indices[0]]), (lower, rotated[indices[-1]])):
                ax.imshow(np.sqrt(image.clip(0)), cmap="gray", vmin=0, vmax=full_scale)
            upper.set_title(label.replace("_", " "), size=7.5)
