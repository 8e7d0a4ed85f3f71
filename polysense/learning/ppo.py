"""A run of Stable-Baselines3's PPO, which starts from a `LearnedPolicy` and is checkpointed as one."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tqdm import tqdm
from typing_extensions import override

from polysense.agents import learned
from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError
from polysense.core.extras import require_module
from polysense.datasets.generation.job import make_env
from polysense.learning.identify import Identify

ROLLOUT_DECISIONS = 1024  # for each update, over all the environments
ENVS_IN_ONE_PROCESS = 4  # when there is only one worker
CHECKPOINT_PERIOD = 20.0  # s
RECENT_EPISODES = 30  # whose mean return the progress bar shows
# Both are assumed.
PPO_SETTINGS = {"batch_size": 128, "n_epochs": 5, "learning_rate": 5e-4, "gamma": 0.97, "gae_lambda": 0.9}
POLICY_SETTINGS = {"net_arch": [128, 128], "log_std_init": -0.5}

_STATISTICS = ("mean", "var", "count")  # of Stable-Baselines3's RunningMeanStd


class DecisionSteps(gym.Wrapper):
    """The environment as the network sees it: flat observations, relative actions, and a step for each decision.

    Args:
        env: A polysense environment.
        streams: Those that the network reads.
    """

    def __init__(self, env: gym.Env, streams: list[str]) -> None:
        super().__init__(env)
        self._streams = streams
        inputs, _ = self.reset(seed=0)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, inputs.shape, np.float32)

    @override
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        """Start an episode, and give the network's first inputs."""
        self._adapter = learned.PolicyAdapter(self.unwrapped, self._streams)  # type: ignore[arg-type]
        observation, _ = self.env.reset(seed=seed, options=options)
        self._adapter.observe(observation)
        return self._adapter.compute_inputs(), {}

    @override
    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Repeat the rig's action until the next decision, and sum the rewards."""
        rig_action = self._adapter.compute_action(action)
        total_reward = 0.0
        for _ in range(self._adapter.action_repeat):
            observation, reward, terminated, truncated, info = self.env.step(rig_action)
            self._adapter.observe(observation)
            total_reward += float(reward)
            if terminated or truncated:
                break
        summary = {"is_success": info.get("is_success", False)}
        return self._adapter.compute_inputs(), total_reward, terminated, truncated, summary


def make_training_env(environment: str, arguments: Mapping[str, Any], identify: bool) -> gym.Env:
    """Make one environment for PPO.

    Args:
        environment: Its name.
        arguments: Its arguments. The network reads every stream that they turn on.
        identify: Whether the task is `Identify`, in place of the rig's own.
    """
    env = make_env(environment, arguments)
    return DecisionSteps(Identify(env) if identify else env, list(env.specs))


class PpoRun:
    """PPO with normalised observations and returns. Close `env` when it is done.

    Args:
        make: Makes one environment. It must be picklable if there are several workers.
        workers: Processes that simulate.
        header: The settings that the policy's file records, among them the `seed`.
        checkpoint: A policy to resume from, with a fresh optimiser.

    Attributes:
        env: The vector environment.
        model: Stable-Baselines3's.
        header: The settings, with the `decisions`, `seconds` and `curve` of all training so far.
    """

    def __init__(
        self,
        make: Callable[[], gym.Env],
        workers: int,
        header: Mapping[str, Any],
        checkpoint: learned.LearnedPolicy | None,
    ) -> None:
        sb3 = require_module("stable_baselines3")
        vec_env = require_module("stable_baselines3.common.vec_env")
        require_module("torch").set_num_threads(1)  # the network is too small to gain from more
        if workers > 1:
            envs = vec_env.SubprocVecEnv([make] * workers, "spawn")
        else:
            envs = vec_env.DummyVecEnv([make] * ENVS_IN_ONE_PROCESS)
        self.env = vec_env.VecNormalize(
            vec_env.VecMonitor(envs), clip_obs=learned.INPUT_CLIP, gamma=PPO_SETTINGS["gamma"]
        )
        self.header: dict[str, Any] = {**header, "decisions": 0, "seconds": 0.0, "curve": []}
        if checkpoint:
            self.header |= checkpoint.header
        self.model = sb3.PPO(
            "MlpPolicy",
            self.env,
            n_steps=ROLLOUT_DECISIONS // envs.num_envs,
            policy_kwargs=POLICY_SETTINGS,
            seed=(1000 * header["seed"] + self.header["decisions"]) % 2**31,  # so a resumed run meets new episodes
            device="cpu",
            **PPO_SETTINGS,
        )
        # By the prefix of their arrays in a policy's file.
        self._normalisers = {"": self.env.obs_rms, "return_": self.env.ret_rms}
        if checkpoint:
            self._restore(checkpoint.arrays)

    def learn(self, folder: Path, seconds: float, decisions: float, progress: bool) -> None:
        """Train in whole updates until either budget is spent. The policy is saved now and then, and however it ends.

        Args:
            folder: Where the policy is saved.
            seconds: The budget of wall-clock time.
            decisions: The budget of decisions.
            progress: Whether to show a progress bar.
        """
        header = self.header
        model = self.model
        model.set_logger(require_module("stable_baselines3.common.logger").Logger(None, []))
        earlier_decisions = header["decisions"]
        earlier_seconds = header["seconds"]
        start = time.monotonic()
        last_saved = start

        def log_episodes(variables: Mapping[str, Any], _: object) -> bool:
            header["decisions"] = earlier_decisions + model.num_timesteps
            header["seconds"] = earlier_seconds + time.monotonic() - start
            for info in variables["infos"]:
                if "episode" in info:
                    episode_return = round(float(info["episode"]["r"]), 4)
                    row = [header["decisions"], round(header["seconds"], 2), episode_return, info["is_success"]]
                    header["curve"].append(row)
            return True  # go on

        with tqdm(total=round(seconds), unit="s", disable=not progress, bar_format="{l_bar}{bar}| {remaining}") as bar:
            try:
                while time.monotonic() - start < seconds and model.num_timesteps < decisions:
                    one_rollout = model.n_steps * model.n_envs
                    model.learn(one_rollout, log_episodes, log_interval=None, reset_num_timesteps=False)
                    returns = [episode_return for _, _, episode_return, _ in header["curve"][-RECENT_EPISODES:]]
                    bar.set_description(f"return {np.mean(returns or [math.nan]):.3g}", refresh=False)
                    bar.update(min(round(time.monotonic() - start), bar.total) - bar.n)
                    if time.monotonic() - last_saved > CHECKPOINT_PERIOD:
                        self._save(folder)
                        last_saved = time.monotonic()
            finally:
                if model.num_timesteps:
                    self._save(folder)

    def _restore(self, arrays: Mapping[str, Array]) -> None:
        torch = require_module("torch")
        network = self.model.policy
        network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
        for prefix, normaliser in self._normalisers.items():
            for name in _STATISTICS:
                setattr(normaliser, name, arrays[prefix + name])

    def _save(self, folder: Path) -> None:
        arrays = {name: weights.numpy() for name, weights in self.model.policy.state_dict().items()}
        for prefix, normaliser in self._normalisers.items():
            for name in _STATISTICS:
                arrays[prefix + name] = np.asarray(getattr(normaliser, name))
        if not all(np.isfinite(values).all() for values in arrays.values()):
            raise PolysenseError(f"training has diverged; {folder} keeps the last good policy, if there was one")
        learned.LearnedPolicy(self.header, arrays).save(folder / learned.FILE_NAME)
