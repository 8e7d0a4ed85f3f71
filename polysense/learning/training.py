"""PPO from Stable-Baselines3, on any rig. `policy.npz` is both the result and the checkpoint."""

import json
import math
import time
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from filelock import FileLock, Timeout
from tqdm import tqdm

from polysense.agents import learned
from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_positive, check_range
from polysense.core.extras import require_module
from polysense.core.settings import describe
from polysense.datasets.generation.job import make_env
from polysense.datasets.writing import describe_difference
from polysense.learning import showing
from polysense.learning.identify import Identify

ROLLOUT, SIDE_BY_SIDE, SAVING = 1024, 4, 20.0  # decisions for each update; environments in one process; s
PPO = {"batch_size": 128, "n_epochs": 5, "learning_rate": 5e-4, "gamma": 0.97, "gae_lambda": 0.9}
NETWORK = {"net_arch": [128, 128], "log_std_init": -0.5}


class Piloted(gym.Wrapper):
    """The environment as the network meets it: a step is a decision."""

    def __init__(self, env: gym.Env, streams: list[str]) -> None:
        super().__init__(env)
        self._streams = streams
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.reset(seed=0)[0].shape, np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        self._pilot = learned.Pilot(self.unwrapped, self._streams)  # type: ignore[arg-type]
        self._pilot.take(self.env.reset(seed=seed, options=options)[0])
        return self._pilot.inputs(), {}

    def step(self, outputs: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        action, earned = self._pilot.action(outputs), 0.0
        for _ in range(self._pilot.repeat):
            observation, reward, terminated, truncated, info = self.env.step(action)
            self._pilot.take(observation)
            earned += float(reward)
            if terminated or truncated:
                break
        return self._pilot.inputs(), earned, terminated, truncated, {"is_success": info.get("is_success", False)}


def _made(environment: str, arguments: Mapping[str, Any], identify: bool) -> gym.Env:
    env = make_env(environment, arguments)
    return Piloted(Identify(env) if identify else env, list(env.specs))


def train(
    environment: str,
    out: str | PathLike[str],
    minutes: float = 10.0,
    *,
    decisions: int | None = None,
    seed: int = 0,
    workers: int = 1,
    identify: bool = False,
    film: bool = True,
    progress: bool = False,
    **arguments: Any,
) -> learned.LearnedPolicy:
    """Learn for `minutes` more, or for `decisions` more if that comes first, going on from any policy in `out`.

    `arguments` are the environment's. Here the defaults are MuJoCo, the training split, and no cameras.
    """
    check_positive("minutes", minutes)
    check_range("workers", workers, 1, ROLLOUT // 8)
    check_range("the seed", seed, 0, 2**31)
    folder, arguments = Path(out).expanduser(), {"engine": "mujoco", "split": "train", **arguments}
    env = make_env(environment, arguments)
    if env.live or not env.simulated:
        raise InputError("training needs a simulated rig: real and replayed ones give no reward to learn from")
    arguments.setdefault("streams", [n for n, spec in env.specs.items() if spec.kind != "image"] or list(env.specs))
    streams = list(make_env(environment, arguments).specs)
    header = {"environment": env.spec.id if env.spec else environment, "identify": identify, "seed": seed}
    header = json.loads(json.dumps({**header, "streams": streams, "arguments": describe(arguments)}))
    if folder.exists() and not (folder / learned.FILE).exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} is not empty and holds no policy; choose a new folder")
    require_module("stable_baselines3")  # before a folder is left behind
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=2)
    except Timeout:
        raise InputError(f"another process is training in {folder}") from None
    with lock:
        old = learned.load_policy(folder) if (folder / learned.FILE).exists() else None
        if old and (differs := describe_difference({key: old.header[key] for key in header}, header)):
            raise InputError(f"{folder} holds a policy with other settings ({differs}); choose a new folder")
        run = _Run(partial(_made, environment, arguments, identify), workers, header, old)
        try:
            run.learn(folder, 60 * minutes, decisions or math.inf, progress)
        finally:
            run.env.close()
        policy = learned.load_policy(folder)
        showing.write_curve(policy.header, folder)
        if film:
            shown = make_env(environment, {**arguments, "split": "test", "render_mode": "rgb_array"})
            showing.write_film(Identify(shown) if identify else shown, policy.agent(), folder / "film.mp4")
    return policy


class _Run:
    def __init__(self, make: Any, workers: int, header: dict[str, Any], old: learned.LearnedPolicy | None) -> None:
        sb3, vectors, torch = (
            require_module("stable_baselines3"),
            require_module("stable_baselines3.common.vec_env"),
            require_module("torch"),
        )
        torch.set_num_threads(1)  # the network is too small to gain from more
        envs = vectors.SubprocVecEnv([make] * workers, "spawn") if workers > 1 else None
        envs = vectors.VecMonitor(envs or vectors.DummyVecEnv([make] * SIDE_BY_SIDE))
        self.env = vectors.VecNormalize(envs, clip_obs=learned.CLIP, gamma=PPO["gamma"])
        self.header = {**header, "decisions": 0, "seconds": 0.0, "curve": [], **(old.header if old else {})}
        steps, seed = ROLLOUT // envs.num_envs, (1000 * header["seed"] + self.header["decisions"]) % 2**31
        self.model = sb3.PPO(
            "MlpPolicy", self.env, n_steps=steps, policy_kwargs=NETWORK, seed=seed, device="cpu", **PPO
        )
        self._statistics = {"": self.env.obs_rms, "return_": self.env.ret_rms}
        if old:
            network = self.model.policy
            network.load_state_dict({name: torch.tensor(old.arrays[name]) for name in network.state_dict()})
            for prefix, each in self._statistics.items():
                each.mean, each.var, each.count = (old.arrays[prefix + name] for name in ("mean", "var", "count"))

    def save(self, folder: Path) -> None:
        arrays = {name: weights.numpy() for name, weights in self.model.policy.state_dict().items()}
        for prefix, each in self._statistics.items():
            arrays |= {prefix + name: np.asarray(getattr(each, name)) for name in ("mean", "var", "count")}
        if not all(np.isfinite(each).all() for each in arrays.values()):
            raise PolysenseError(f"training has diverged; {folder} keeps the last good policy, if there was one")
        learned.LearnedPolicy(self.header, arrays).save(folder / learned.FILE)

    def learn(self, folder: Path, seconds: float, decisions: float, progress: bool) -> None:
        header, model, start = self.header, self.model, time.monotonic()
        before, spent, saved = header["decisions"], header["seconds"], start
        model.set_logger(require_module("stable_baselines3.common.logger").Logger(None, []))

        def note(values: Mapping[str, Any], _: object) -> bool:
            header["decisions"], header["seconds"] = before + model.num_timesteps, spent + time.monotonic() - start
            for info in (info for info in values["infos"] if "episode" in info):
                earned = round(float(info["episode"]["r"]), 4)
                header["curve"].append([header["decisions"], round(header["seconds"], 2), earned, info["is_success"]])
            return True

        with tqdm(total=round(seconds), unit="s", disable=not progress, bar_format="{l_bar}{bar}| {remaining}") as bar:
            try:
                while time.monotonic() - start < seconds and model.num_timesteps < decisions:
                    model.learn(model.n_steps * model.n_envs, note, log_interval=None, reset_num_timesteps=False)
                    recent = [row[2] for row in header["curve"][-30:]] or [math.nan]
                    bar.set_description(f"return {np.mean(recent):.3g}", refresh=False)
                    bar.update(min(round(time.monotonic() - start), bar.total) - bar.n)
                    if time.monotonic() - saved > SAVING:
                        self.save(folder)
                        saved = time.monotonic()
            finally:
                if model.num_timesteps:
                    self.save(folder)
