"""A dashboard of the scene with a tile for every stream beside it: as an image, and live in a window."""

import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.drawing import draw_polylines, draw_text
from polysense.core.images import resize_area, resize_nearest
from polysense.core.signals import features
from polysense.core.signals.colour_maps import apply_inferno
from polysense.core.streams import StreamSpec

TILE_WIDTH = 240  # pixels
TILE_HEIGHT = 160  # pixels, with its title
TITLE_HEIGHT = 20  # pixels
FONT_SIZE = 11  # pixels
PLOT_HEIGHT = TILE_HEIGHT - TITLE_HEIGHT
PLOT_MARGIN = 4  # pixels above and below the curves
SCENE_WIDTH = 612  # pixels
TILES_PER_COLUMN = 3
HISTORY = 4.0  # s that curves and spectrograms show
FRAME_RATE = 25  # Hz, in a window
MAX_CURVES = 32
MEL_BANDS = 32
AUDIO_RANGE = 90  # dB below full scale at which a spectrogram is black
PRESSURE_GAIN = 1.3  # on the brightness of tactile images
SWITCH_LEVEL = 0.8  # the brightness of a closed switch

# RGB, or one grey level.
CURVE_COLOURS = [(86, 180, 233), (230, 159, 0), (0, 190, 140), (240, 228, 66), (213, 94, 0), (204, 121, 167)]
TEXT_COLOUR = (235, 235, 235)
WARNING_COLOUR = CURVE_COLOURS[1]
PLOT_GREY = 16
TITLE_GREY = 40
BORDER_GREY = 90


def summarize_observation(spec: StreamSpec, value: Array) -> Array:
    """Reduce one observation of a stream to what `draw_tile` needs of it.

    Args:
        spec: The stream's.
        value: One sample, or a block of samples along a first axis.

    Returns:
        For audio, the loudest level in each mel band, in dB. Otherwise the sample, or the block's mean.
    """
    if spec.kind == "audio":
        return features.log_mel(value, spec.rate, MEL_BANDS).max(0)
    is_block = value.ndim > len(spec.shape)
    return value.mean(0) if is_block else value


def is_still(spec: StreamSpec) -> bool:
    """Say whether a stream is drawn as an image, without its history.

    Args:
        spec: The stream's.

    Returns:
        Whether only its newest sample is drawn.
    """
    return features.is_picture(spec) or spec.kind == "pressure"


def draw_tile(spec: StreamSpec, past: Array, span: int = 0) -> Array:
    """Draw a stream as an image, a heat map or curves, whichever suits its kind.

    Args:
        spec: The stream's.
        past: (observations, ...) from `summarize_observation`, oldest first.
        span: The observations that the time axis holds, if that is more than are given.

    Returns:
        (`PLOT_HEIGHT`, `TILE_WIDTH`, 3) uint8 RGB.
    """
    newest = past[-1]
    if spec.kind == "image":
        return _letterbox(newest, TILE_WIDTH, PLOT_HEIGHT)
    if spec.kind == "pressure":
        levels = np.abs(features.scale_to_unit(spec, newest)) * PRESSURE_GAIN
        # Tactile images go side by side. Other patches get a row each.
        return _draw_heat_map(np.hstack(list(levels)) if spec.pitch else levels.reshape(len(levels), -1))
    if features.is_picture(spec):
        return _draw_heat_map(newest / (np.nanmax(newest) + 1e-9))

    span = max(span, len(past), 2)
    series = np.nan_to_num(past.reshape(len(past), -1).astype(float))
    if spec.kind == "audio":
        return _draw_raster((series + AUDIO_RANGE) / AUDIO_RANGE, span)
    if spec.kind == "switches":
        return _draw_raster(series * SWITCH_LEVEL, span)
    return _draw_curves(series, span)


class Dashboard:
    """Keeps the recent history of every stream, and draws it.

    Args:
        specs: The streams, by name.
        rate: Observations a second.
    """

    def __init__(self, specs: Mapping[str, StreamSpec], rate: float) -> None:
        self._specs = specs
        self._span = round(HISTORY * rate)
        self._histories: dict[str, deque[Array]] = {
            name: deque(maxlen=1 if is_still(spec) else self._span) for name, spec in specs.items()
        }

    def record(self, observation: Mapping[str, Array], info: Mapping[str, Any]) -> None:
        """Add one step to the history. An episode's first observation clears it.

        Args:
            observation: What `reset` or `step` returned.
            info: The `info` that came with it.
        """
        self._info = info
        for name, history in self._histories.items():
            if info["time"] == 0:
                history.clear()
            history.append(summarize_observation(self._specs[name], observation[name].copy()))

    def draw(self, scene: Any) -> Array:
        """Draw the dashboard as of the last `record`.

        Args:
            scene: (height, width, 3) uint8 RGB, a rendering of the scene. None if nothing is simulated.

        Returns:
            (height, width, 3) uint8 RGB: the scene, and then columns of tiles.
        """
        tiles = [self._draw_stream(name) for name in self._specs]
        while len(tiles) % TILES_PER_COLUMN:
            tiles.append(np.zeros((TILE_HEIGHT, TILE_WIDTH, 3), np.uint8))
        columns = [np.vstack(tiles[i : i + TILES_PER_COLUMN]) for i in range(0, len(tiles), TILES_PER_COLUMN)]
        if scene is not None:
            fitted = _letterbox(scene, SCENE_WIDTH, TILES_PER_COLUMN * TILE_HEIGHT - TITLE_HEIGHT)
            columns.insert(0, _add_title(fitted, f"{self._info.get('object', '')}  {self._info['time']:.1f} s"))
        return np.hstack(columns)

    def _draw_stream(self, name: str) -> Array:
        spec = self._specs[name]
        history = np.array(self._histories[name])
        plot = draw_tile(spec, history, self._span)
        if not self._info["valid"][name]:
            tile = _add_title(plot, f"{name}  no sample", WARNING_COLOUR)
        elif spec.kind in ("image", "audio", "switches"):
            tile = _add_title(plot, name)
        else:
            tile = _add_title(plot, f"{name}  {history.min():.3g} to {history.max():.3g} {spec.unit}")
        tile[:, 0] = BORDER_GREY
        return tile


class Window(Dashboard):
    """A dashboard in a pygame window, paced to real time. Once that is closed, the episode goes on at full speed.

    Args:
        specs: The streams, by name.
        rate: Observations a second.

    Attributes:
        open: Whether the window is still there.
    """

    def __init__(self, specs: Mapping[str, StreamSpec], rate: float) -> None:
        super().__init__(specs, rate)
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        import pygame

        pygame.display.init()
        pygame.display.set_caption("polysense")
        self.open = True
        self._pygame = pygame
        self._next_frame_time = 0.0  # s into the episode
        self._clock_origin = 0.0  # s on the monotonic clock, at which the episode's time was zero
        if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
            warnings.warn(
                "there is no display, so no window will be seen; use rgb_array, or polysense view", stacklevel=2
            )

    def show(self, observation: Mapping[str, Array], info: Mapping[str, Any], scene: Callable[[], Any]) -> None:
        """Record one step and, if a frame is due, wait for its time and show it.

        Args:
            observation: What `reset` or `step` returned.
            info: The `info` that came with it.
            scene: Renders the scene for `draw`. It is called only when a frame is due.
        """
        pygame = self._pygame
        if not self.open or not pygame.display.get_init() or pygame.event.get(pygame.QUIT):
            self.close()
            return
        pygame.event.clear()
        self.record(observation, info)
        episode_time = info["time"]
        if episode_time == 0:
            self._next_frame_time = 0.0
            self._clock_origin = time.monotonic()
        if episode_time < self._next_frame_time - 1e-9:
            return
        self._next_frame_time = episode_time + 1 / FRAME_RATE
        self._blit(self.draw(scene()))
        # A simulation that has fallen behind does not race to catch up.
        self._clock_origin = max(self._clock_origin, time.monotonic() - episode_time)
        if "late" not in info:  # which is there when the environment keeps to real time by itself
            time.sleep(max(self._clock_origin + episode_time - time.monotonic(), 0))
        pygame.display.flip()

    def close(self) -> None:
        """Close the window, if it is open."""
        if self.open:
            self.open = False
            self._pygame.display.quit()

    def _blit(self, image: Array) -> None:
        pygame = self._pygame
        height, width, _ = image.shape
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != (width, height):
            screen = pygame.display.set_mode((width, height))
        screen.blit(pygame.surfarray.make_surface(image.swapaxes(0, 1)), (0, 0))


def _letterbox(image: Array, width: int, height: int) -> Array:
    """Scale an image to fit a size, and centre it on black."""
    zoom = min(width / image.shape[1], height / image.shape[0])
    scaled_width = max(int(image.shape[1] * zoom), 1)
    scaled_height = max(int(image.shape[0] * zoom), 1)
    top = (height - scaled_height) // 2
    left = (width - scaled_width) // 2
    canvas = np.zeros((height, width, 3), np.uint8)
    scaled = resize_area(image, scaled_width, scaled_height)
    canvas[top : top + scaled_height, left : left + scaled_width] = scaled
    return canvas


def _draw_heat_map(levels: Array) -> Array:
    """Stretch a 2D array of levels from 0 to 1 over a plot."""
    return resize_nearest(apply_inferno(np.nan_to_num(levels)), TILE_WIDTH, PLOT_HEIGHT)


def _draw_raster(levels: Array, span: int) -> Array:
    """Draw levels (observations, channels) with the newest at the right, and the first channel at the bottom."""
    padded = np.pad(levels, ((span - len(levels), 0), (0, 0)))
    return _draw_heat_map(padded.T[::-1])


def _draw_curves(series: Array, span: int) -> Array:
    """Draw values (observations, channels) on one common scale, with the newest at the right."""
    xs = np.linspace(0, TILE_WIDTH - 1, span)[-len(series) :]
    normalized = (series - series.min()) / (np.ptp(series) + 1e-12)
    lines = []
    for i, curve in enumerate(normalized.T[:MAX_CURVES]):
        ys = (PLOT_HEIGHT - 2 * PLOT_MARGIN) * (1 - curve) + PLOT_MARGIN
        lines.append((np.column_stack([xs, ys]), CURVE_COLOURS[i % len(CURVE_COLOURS)]))
    return draw_polylines(TILE_WIDTH, PLOT_HEIGHT, (PLOT_GREY, PLOT_GREY, PLOT_GREY), lines)


def _add_title(image: Array, text: str, colour: tuple[int, int, int] = TEXT_COLOUR) -> Array:
    strip = np.full((TITLE_HEIGHT, image.shape[1], 3), TITLE_GREY, np.uint8)
    return np.vstack([draw_text(strip, text, (4, 14), FONT_SIZE, colour), image])
