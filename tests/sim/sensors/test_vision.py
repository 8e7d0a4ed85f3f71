import os
from dataclasses import replace

import numpy as np
import pytest

import polysense
from polysense import MATERIALS, Camera, Lighting, Object, Placement, Shape, Surface, pose
from polysense.assets.geometry.colliders import Collider
from polysense.sim.layout import Body, Layout
from tests.helpers import assert_same, contents, python
from tests.sim.sensors.posed_state import PosedState, read
from validation import vision
from validation.bench import STAND, TABLE, ball, ideal, world_of
from validation.episodes import SMALL_CAMERA, hand, play


@pytest.fixture(params=["raster", "pyrender"])
def renderer(request):
    if request.param == "pyrender":
        request.getfixturevalue("opengl")
    return request.param


@pytest.mark.slow
@pytest.mark.parametrize("thing", ["mug", "arm"])
def test_the_renderers_agree(opengl, engine, thing):
    ours, theirs = (vision.render_grasp(name, thing, engine) for name in ("raster", "pyrender"))
    overlaps, depths = vision.compare_renderings(ours, theirs)
    assert len(overlaps) > 10 and overlaps.min() >= 0.98 and depths.max() < 1e-3
    assert np.abs(ours["camera"].astype(int) - theirs["camera"]).mean() < 12


@pytest.mark.parametrize("distortion", [(), *vision.LENSES.values()])
def test_points_land_where_opencv_projects_them(renderer, distortion):
    assert np.linalg.norm(vision.measure_projection_errors(renderer, distortion)[1], axis=1).max() < 0.5


def chequered_floor():
    """Two triangles, 4 m a side, with squares of half a metre."""
    corners = np.array([(-2, -2, 0), (2, -2, 0), (2, 2, 0), (-2, 2, 0)], float)
    squares = np.kron(np.indices((8, 8)).sum(0) % 2 * 255, np.ones((64, 64))).astype(np.uint8)
    look = Surface(
        corners, np.array([(0, 1, 2), (0, 2, 3)]), uv=corners[:, :2] / 4 + 0.5, texture=np.dstack([squares] * 3)
    )
    return Placement(Object("floor", Shape([look], colliders=[Collider("plane")]), MATERIALS["cloth"]), fixed=True)


def floor_seen_by(camera):
    """Where each pixel's ray meets z = 0, and its depth there."""
    eye = polysense.core.transforms.look_at(camera.position, camera.target)
    rows, columns = np.indices((camera.height, camera.width))
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(camera.lens.matrix).T @ eye[:3, :3].T
    depth = -camera.position[2] / rays[..., 2]
    return camera.position + depth[..., None] * rays, depth


def test_a_floor_that_runs_behind_the_camera_is_clipped_and_textured_in_perspective(renderer):
    camera = Camera((0.1, -1.2, 0.4), (0.2, -0.5, 0), fov=50, renderer=renderer)
    world = world_of(STAND, chequered_floor())
    points, depth = floor_seen_by(camera)
    on_floor = (np.abs(points[..., :2]) < 1.95).all(2) & (depth > 0)
    assert on_floor[-1].all()
    assert ideal(replace(camera, output="depth"), world)()[on_floor] == pytest.approx(depth[on_floor], abs=1e-3)
    clear = on_floor & (np.abs(points[..., :2] * 2 % 1 - 0.5) < 0.42).all(2)
    white = np.floor(points[..., :2] * 2).sum(2) % 2 == 0
    assert ((ideal(camera, world)()[..., 0] > 128) == white)[clear].all()


def test_a_ball_casts_its_shadow_where_geometry_says(renderer):
    camera = Camera((0, -0.3, 0.7), (0, 0, 0), renderer=renderer)
    floating = Placement(ball(0.05), pose((0.1, 0, 0.15)), fixed=True)
    lit, plain = (
        ideal(camera, world_of(STAND, floating, TABLE, lighting=Lighting(azimuth=0, shadows=on)))()
        for on in (True, False)
    )
    off_axis = np.linalg.norm(
        np.cross(floor_seen_by(camera)[0] - (0.1, 0, 0.15), Lighting(azimuth=0).towards_lamp), axis=2
    )
    darkened = lit.sum(2) < 0.85 * plain.sum(2)
    assert darkened[off_axis < 0.045].all() and darkened[off_axis > 0.056].mean() < 0.002


def test_exposure_and_lighting_scale_the_light_and_noise_can_be_set(renderer):
    def render(camera=None, **arguments):
        sensors = {"camera": {**SMALL_CAMERA["camera"], **(camera or {})}}
        return (
            hand(streams=["camera"], renderer=renderer, sensors=sensors, **arguments)
            .reset(seed=0)[0]["camera"]
            .astype(float)
        )

    usual = render(noise=False)
    dim = render({"exposure": 0.25}, noise=False)
    assert (dim.mean() / usual.mean()) ** 2.2 == pytest.approx(0.25, rel=0.05)
    assert np.abs(render(noise=False, lighting={"intensity": 0.75 / 4, "ambient": 0.3 / 4}) - dim).max() <= 1
    assert (render({"transducer": {"noise": 5, "shot_noise": 0}}) - usual).std() == pytest.approx(5, rel=0.1)


def test_a_camera_on_a_link_moves_with_it():
    sensors = {"eye": Camera((0.01, 0, -0.002), (0.01, 0, -1), on="palm", width=9, height=9, output="depth")}
    streams = play(hand(objects=["carton"], sensors=sensors, streams=["eye", "joints"], noise=False), steps=40)[0]
    assert np.ptp(streams["joints"][:, 2]) > 0.05
    assert np.ptp(streams["eye"][:, 4, 4] - streams["joints"][:, 2]) < 1e-3


def test_a_camera_sees_bodies_in_any_order_and_can_leave_out_every_robot(renderer):
    sphere = ball(0.05)
    only_drawn = replace(sphere, shape=Shape(sphere.shape.look, colliders=()))
    only_felt = replace(sphere, shape=Shape([], (sphere.shape.vertices, sphere.shape.faces), sphere.shape.colliders))
    bodies = [
        Body("marker", only_drawn),
        Body("left robot", sphere, is_robot=True),
        Body("invisible", only_felt),
        Body("mast"),
        Body("ball", sphere),
        Body("right robot", sphere, is_robot=True),
    ]
    state = PosedState(Layout(bodies))
    for index, body in enumerate(bodies):
        state.place(body.name, pose((0.15 * (index - 3), 0, 0)))
    camera = Camera((0, -2, 0), (0, 0, 0), on="mast", output="mask", renderer=renderer)
    assert [number for number in dict.fromkeys(read(camera, state)[120].tolist()) if number] == [1, 2, 5, 6]
    assert np.unique(read(replace(camera, show_robot=False), state)).tolist() == [0, 1, 5]


def test_a_missing_pyrender_gives_the_command_that_installs_it():
    code = """import sys
sys.modules["pyrender"] = sys.modules["triton"] = sys.modules["OpenGL"] = None
from polysense import PolysenseError
from polysense.sim.sensors.vision.pyrender_renderer import describe_opengl
try:
    describe_opengl()
except PolysenseError as error:
    print(error)"""
    assert "[pyrender]" in python(code)


def test_pyrender_serves_several_environments_at_once(opengl):
    first, second = (hand(renderer="pyrender", streams=["camera"], objects=[name]) for name in ("stone", "can"))
    alone = first.reset(seed=0)[0]
    assert (second.reset(seed=0)[0]["camera"] != alone["camera"]).any()
    second.close()
    assert_same(first.reset(seed=0)[0], alone)


@pytest.mark.slow
def test_pyrender_works_in_worker_processes(opengl, tmp_path):
    settings = {
        "renderer": "pyrender",
        "streams": ["camera"],
        "duration": 0.2,
        "objects": ["stone"],
        "sensors": SMALL_CAMERA,
    }
    one, two = (polysense.generate("TouchSmell-v0", tmp_path / str(n), 2, workers=n, **settings) for n in (1, 2))
    assert one[0]["camera"].values.std() > 10
    assert_same(contents(one), contents(two))


@pytest.mark.slow
def test_pyrender_works_in_an_async_vector_environment(opengl):
    code = """import gymnasium as gym, polysense
envs = gym.make_vec("polysense/TouchSmell-v0", 2, "async", renderer="pyrender", streams=["camera"])
print(envs.reset(seed=0)[0]["camera"].std((1, 2, 3)).min()); envs.close()"""
    assert float(python(code, timeout=200)) > 10


@pytest.mark.slow
def test_doctor_names_the_opengl_or_what_to_install(opengl):
    code = "from polysense.cli import main; main(['doctor'])"
    assert "OpenGL, for renderer='pyrender': " in python(code)
    assert "apt-get install libegl1" in python(code, env={**os.environ, "PYOPENGL_PLATFORM": "absent"})


@pytest.mark.slow
def test_torch_can_train_after_opengl_has_drawn(opengl):
    code = """import gymnasium as gym, polysense
env = gym.make('polysense/TouchSmell-v0', renderer='pyrender', streams=['camera'], objects=['stone'], engine='mujoco')
env.reset(seed=0)
import torch
torch.optim.Adam([torch.zeros(1, requires_grad=True)])
print(env.reset(seed=0)[0]['camera'].shape)"""
    assert python(code) == "(192, 256, 3)\n"
