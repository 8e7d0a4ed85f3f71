"""Each sense alone. Every function gives rows of (work, ours, peer, ratio)."""

import itertools
from collections.abc import Iterator

import numpy as np
import trimesh

from benchmarks.opengl import mujoco
from benchmarks.timing import race
from polysense import MATERIALS, Camera, ContactMicrophones, Lighting, Mount, Object, Placement, Shape, Surface, pose
from polysense.sim.pybullet_library import bullet
from polysense.sim.sensors.sensor import SimulatedSource
from validation import bench, smell, touch

Row = tuple[str, str, str, str]


def _against(work: str, times: dict[str, float]) -> Row:
    ours = times.pop("ours")
    peers = "; ".join(f"{name} {1000 * each:.3g} ms" for name, each in times.items())
    return work, f"{1000 * ours:.3g} ms", peers, f"{min(times.values()) / ours:.1f}x the fastest"


def _real_time(work: str, seconds: float, step: float) -> Row:
    return work, f"{1000 * seconds:.3g} ms a step", "none", f"{step / seconds:.0f}x real time"


def camera(width: int, height: int) -> Iterator[Row]:
    """A lit, untextured ball of 5,120 faces that fills 70% of the picture's height. No one antialiases."""
    ball, eye, fov = trimesh.creation.icosphere(4, 0.05), (0.0, -0.18, 0.0), 45.0
    thing = Object("ball", Shape([Surface(np.array(ball.vertices), np.array(ball.faces))]), MATERIALS["plastic"])
    world = bench.world_of(bench.STAND, Placement(thing, fixed=True), lighting=Lighting(shadows=False))
    ours, shaded = (
        bench.ideal(Camera(eye, (0, 0, 0), width=width, height=height, fov=fov, renderer=name), world)
        for name in ("raster", "pyrender")
    )
    spec = mujoco.MjSpec.from_string(f"""<mujoco><visual><global offwidth="{width}" offheight="{height}"/>
        <quality offsamples="0" shadowsize="0"/></visual><worldbody><light pos="1 -1 1" castshadow="false"/>
        <camera name="eye" pos="0 -0.18 0" xyaxes="1 0 0 0 0 1" fovy="{fov}"/>
        <geom type="mesh" mesh="ball"/></worldbody></mujoco>""")
    spec.add_mesh(name="ball", uservert=ball.vertices.ravel(), userface=ball.faces.ravel())
    model = spec.compile()
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    client = bullet.connect(bullet.DIRECT)
    mesh = {
        "vertices": ball.vertices.tolist(),
        "indices": ball.faces.ravel().tolist(),
        "normals": ball.vertex_normals.tolist(),
    }
    look = bullet.createVisualShape(bullet.GEOM_MESH, physicsClientId=client, **mesh)
    bullet.createMultiBody(baseVisualShapeIndex=look, physicsClientId=client)
    matrices = (
        bullet.computeViewMatrix(eye, (0, 0, 0), (0, 0, 1)),
        bullet.computeProjectionMatrixFOV(fov, width / height, 0.01, 5),
    )
    times = race(
        {
            "pyrender": shaded,
            "PyBullet": lambda: bullet.getCameraImage(width, height, *matrices, physicsClientId=client),
        },
        3,
    )
    bullet.disconnect(client)
    with mujoco.Renderer(model, height, width) as theirs:

        def draw() -> np.ndarray:
            theirs.update_scene(data, "eye")
            return theirs.render()

        covered = [
            (
                np.ptp(image.astype(int) - image[0, 0], axis=2) + np.abs(image[..., 0] - image[0, 0, 0].astype(int)) > 0
            ).mean()
            for image in (ours(), draw())
        ]
        assert abs(covered[0] / covered[1] - 1) < 0.02, "both must draw the same picture"
        yield _against(f"Camera, {width} x {height}", race({"ours": ours, "MuJoCo": draw}) | times)


def skin() -> Iterator[Row]:
    """A sphere of 20 mm radius in a 30 mm skin. MuJoCo's time is its sensor stage alone, which gives depth."""
    world = touch.under_pad(bench.ball(touch.SPHERE), "mujoco")
    bench.run(world, 1.0, (0, -0.01))
    ours = bench.ideal(touch.SKIN, world)
    model = mujoco.MjModel.from_xml_string("""<mujoco>
        <asset><mesh name="skin" builtin="plate" params="180 180" scale="0.015 0.015 0.005"/></asset>
        <worldbody><body><geom type="box" size="0.015 0.015 0.005"/>
        <geom name="skin" type="mesh" mesh="skin" contype="0" conaffinity="0" mass="0"/></body>
        <body pos="0 0 0.0146"><freejoint/><geom size="0.02"/></body></worldbody>
        <sensor><tactile geom="skin" mesh="skin"/></sensor></mujoco>""")
    data = mujoco.MjData(model)
    for height in (0.0246, 0.0146, -0.0246):  # whichever side the plate's points lie on
        data.qpos[2] = height
        mujoco.mj_forward(model, data)
        if data.sensordata.any():
            break
    assert data.sensordata.any() and ours().any(), "both must feel the sphere"
    stage = (mujoco.mj_sensorPos, mujoco.mj_sensorVel, mujoco.mj_sensorAcc)[model.sensor_needstage[0] - 1]
    data.sensordata[:] = 0
    yield _against("Skin, 180 x 180", race({"ours": ours, "MuJoCo": lambda: stage(model, data)}))
    assert data.sensordata.any(), "the stage that was timed must be the one that fills the sensor"


def plume() -> Iterator[Row]:
    world = smell.source_among(bench.TABLE, at=(-1, 0, 0.1), wind=(1.0, 0, 0))
    source = SimulatedSource(smell.NOSE, smell.NOSE.spec("smell", bench.STAND, world.rate), world)

    def step() -> None:
        world.tick += 1
        source.read(world.time)

    yield _real_time("Plume, 700 filaments, six sensors", race({"ours": step})["ours"], world.dt)


def sound() -> Iterator[Row]:
    """The contacts of one step of a slide over ridges, heard again and again."""
    board = Placement(bench.block((1.0, 0.1, 0.02), "wood", ridge_height=2e-4), pose((0, 0, -0.01)), fixed=True)
    world = bench.world_of(bench.gantry(bench.ball(0.009, "plastic"), 0.009), board, bench.TABLE)
    bench.run(world, 1.0, lambda time: (0.1 * time, -0.005))
    ears = ContactMicrophones(
        (Mount("tool"), Mount("block", (0.4, 0, 0)), Mount("block", (-0.3, 0, 0)), Mount("table"))
    )
    source, ticks = (SimulatedSource(ears, ears.spec("sound", world.scene.robot, 44_100), world), itertools.count(1))
    assert source.read(next(ticks) * world.dt).value[:, :3].std(0).all(), "the slide must be heard"
    yield _real_time(
        "Sound, four microphones, sliding",
        race({"ours": lambda: source.read(next(ticks) * world.dt)})["ours"],
        world.dt,
    )
