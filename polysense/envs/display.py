"""The scene with every stream beside it: as a picture, and in a window."""

import math
import os
import time
import warnings
from collections import deque
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.signals import features
from polysense.core.streams import StreamSpec

WIDE, HIGH, TITLE, ROWS = 240, 160, 20, 3  # pixels of a tile, and of its title; tiles in a column
PAST, FRAMES = 4.0, 25  # s that curves show; pictures a second in a window
COLOURS = [(86, 180, 233), (230, 159, 0), (0, 190, 140), (240, 228, 66), (213, 94, 0), (204, 121, 167)]


def _fitted(picture: Array, wide: int, high: int) -> Array:
    zoom, found = min(wide / picture.shape[1], high / picture.shape[0]), np.zeros((high, wide, 3), np.uint8)
    size = max(int(picture.shape[1] * zoom), 1), max(int(picture.shape[0] * zoom), 1)
    top, left = (high - size[1]) // 2, (wide - size[0]) // 2
    found[top : top + size[1], left : left + size[0]] = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return found


def _heat(levels: Array) -> Array:
    grey = (np.nan_to_num(levels).clip(0, 1) * 255).astype(np.uint8)
    grey = cv2.resize(grey, (WIDE, HIGH - TITLE), interpolation=cv2.INTER_NEAREST)
    return cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)[..., ::-1].copy()


def summarize_observation(spec: StreamSpec, value: Array) -> Array:
    """What `tile` needs of one observation."""
    if spec.kind == "audio":
        return features.log_mel(value, spec.rate, 32).max(0)
    return value.mean(0) if value.ndim > len(spec.shape) else value


def is_still(spec: StreamSpec) -> bool:
    """Whether only its newest sample is drawn."""
    return features.is_picture(spec) or spec.kind == "pressure"


def draw_tile(spec: StreamSpec, past: Array, span: int = 0) -> Array:
    """RGB for what was `kept` of a stream, oldest first, on an axis of `span` observations."""
    now, span = past[-1], max(span, len(past), 2)
    if spec.kind == "image":
        return _fitted(now, WIDE, HIGH - TITLE)
    if spec.kind == "pressure":
        levels = np.abs(features.scale_to_unit(spec, now)) * 1.3
        return _heat(np.hstack(list(levels)) if spec.pitch else levels.reshape(len(levels), -1))
    if features.is_picture(spec):
        return _heat(now / (np.nanmax(now) + 1e-9))
    past = np.nan_to_num(past.reshape(len(past), -1).astype(float))
    if spec.kind in ("audio", "switches"):
        levels = (past + 90) / 90 if spec.kind == "audio" else past * 0.8
        return _heat(np.pad(levels, ((span - len(past), 0), (0, 0))).T[::-1])
    found, xs = np.full((HIGH - TITLE, WIDE, 3), 16, np.uint8), np.linspace(0, WIDE - 1, span)[-len(past) :]
    for i, line in enumerate(((past - past.min()) / (np.ptp(past) + 1e-12)).T[:32]):
        points = np.column_stack([xs, (HIGH - TITLE - 8) * (1 - line) + 4]).astype(np.int32)
        cv2.polylines(found, [points], False, COLOURS[i % len(COLOURS)], 1, cv2.LINE_AA)
    return found


def _written(picture: Array, text: str, colour: tuple[int, int, int] = (235, 235, 235)) -> Array:
    strip = np.full((TITLE, picture.shape[1], 3), 40, np.uint8)
    cv2.putText(strip, text.replace("²", "2"), (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)
    return np.vstack([strip, picture])


class Dashboard:
    def __init__(self, specs: Mapping[str, StreamSpec], rate: float) -> None:
        self._specs, self._span = specs, round(PAST * rate)
        self._past: dict[str, deque] = {n: deque(maxlen=1 if is_still(s) else self._span) for n, s in specs.items()}

    def record(self, observation: Mapping[str, Array], info: Mapping[str, Any]) -> None:
        self._info = info
        for name, past in self._past.items():
            if not info["time"]:
                past.clear()
            past.append(summarize_observation(self._specs[name], observation[name].copy()))

    def draw(self, scene: Any) -> Array:
        """`scene` is None if nothing is simulated."""
        tiles, info = [], self._info
        for name, spec in self._specs.items():
            picture = draw_tile(spec, past := np.array(self._past[name]), self._span)
            ends = (
                ""
                if spec.kind in ("image", "audio", "switches")
                else f"{past.min():.3g} to {past.max():.3g} {spec.unit}"
            )
            valid = info["valid"][name]
            tiles.append(
                _written(picture, f"{name}  {ends}") if valid else _written(picture, f"{name}  no sample", COLOURS[1])
            )
            tiles[-1][:, 0] = 90
        tiles += [np.zeros((HIGH, WIDE, 3), np.uint8)] * (-len(tiles) % ROWS)
        columns = [np.vstack(tiles[i * ROWS : (i + 1) * ROWS]) for i in range(math.ceil(len(tiles) / ROWS))]
        title = f"{info.get('object', '')}  {info['time']:.1f} s"
        return np.hstack(
            [*([] if scene is None else [_written(_fitted(scene, 612, ROWS * HIGH - TITLE), title)]), *columns]
        )


class Window(Dashboard):
    """It keeps to real time. Once its user closes it, the episode goes on unseen, at full speed."""

    def __init__(self, specs: Mapping[str, StreamSpec], rate: float) -> None:
        super().__init__(specs, rate)
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        import pygame

        pygame.display.init()
        pygame.display.set_caption("polysense")
        self._pygame, self.open, self._due, self._origin = pygame, True, 0.0, 0.0
        if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
            warnings.warn(
                "there is no display, so no window will be seen; use rgb_array, or polysense view", stacklevel=2
            )

    def show(self, observation: Mapping[str, Array], info: Mapping[str, Any], scene: Any) -> None:
        """`scene` draws it, if a picture is due."""
        pygame, now = self._pygame, info["time"]
        if not self.open or not pygame.display.get_init() or pygame.event.get(pygame.QUIT):
            return self.close()
        pygame.event.clear()
        self.record(observation, info)
        if not now:
            self._due, self._origin = 0.0, time.monotonic()
        if now >= self._due - 1e-9:
            picture, self._due = self.draw(scene()), now + 1 / FRAMES
            screen = pygame.display.get_surface()
            if screen is None or screen.get_size() != picture.shape[1::-1]:
                screen = pygame.display.set_mode(picture.shape[1::-1])
            screen.blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (0, 0))
            self._origin = max(self._origin, time.monotonic() - now)
            time.sleep(0 if "late" in info else max(self._origin + now - time.monotonic(), 0))
            pygame.display.flip()

    def close(self) -> None:
        if self.open:
            self.open = False
            self._pygame.display.quit()
