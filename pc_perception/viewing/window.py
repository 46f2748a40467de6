"""A scene in a window, with the mouse on its camera."""

from typing import Any

from matplotlib import pyplot
from matplotlib.backend_bases import MouseButton

from pc_perception.viewing.scene import DPI, Scene

HELP = "Drag to turn, right-drag to move, scroll to zoom. C: next colouring. B: boxes. Q: quit."
DEGREES_PER_PIXEL, ZOOM_STEP = 0.25, 0.85


def check_display() -> None:
    if pyplot.get_backend().lower() == "agg":
        raise OSError("a window needs a display, and Tk or Qt for Python; --out writes a PNG")


class Window:
    def __init__(self, scene: Scene, colouring: str) -> None:
        self.scene, self._colouring, self._grabbed = scene, colouring, None
        size = scene.camera.width / DPI, scene.camera.height / DPI
        with pyplot.rc_context({"toolbar": "none"}):
            self.figure = pyplot.figure(scene.title, size, DPI)
        handlers: dict[Any, Any] = {
            "button_press_event": self._grab,
            "button_release_event": self._let_go,
            "motion_notify_event": self._drag,
            "scroll_event": self._zoom,
            "key_press_event": self._press,
            "resize_event": lambda _: self._redraw(),
        }
        for event, handler in handlers.items():
            self.figure.canvas.mpl_connect(event, handler)
        self._redraw()

    def show(self) -> None:
        print(HELP, flush=True)
        pyplot.show()

    def _grab(self, event: Any) -> None:
        self._grabbed = event

    def _let_go(self, event: Any) -> None:
        self._grabbed = None

    def _drag(self, event: Any) -> None:
        if self._grabbed is None:
            return
        camera, grabbed = self.scene.camera, self._grabbed
        right, up = event.x - grabbed.x, event.y - grabbed.y
        grabbed.x, grabbed.y = event.x, event.y
        if grabbed.button == MouseButton.LEFT:
            pitch = min(max(camera.pitch - DEGREES_PER_PIXEL * up, -90), 90)
            self._redraw(yaw=camera.yaw - DEGREES_PER_PIXEL * right, pitch=pitch)
        else:
            metres_per_pixel = camera.distance / (camera.focal_length * camera.width)
            self._redraw(target=camera.target + metres_per_pixel * ((0, right, -up) @ camera.axes))

    def _zoom(self, event: Any) -> None:
        self._redraw(distance=self.scene.camera.distance * ZOOM_STEP**event.step)

    def _press(self, event: Any) -> None:
        if event.key in ("b", "B"):
            self.scene.shows_boxes = not self.scene.shows_boxes
        elif event.key in ("c", "C"):
            names = self.scene.colourings
            self._colouring = names[(names.index(self._colouring) + 1) % len(names)]
            self.scene.colour_by(self._colouring)
        self._redraw()

    def _redraw(self, **changes: Any) -> None:
        width, height = map(int, self.figure.bbox.size)
        self.scene.camera = self.scene.camera._replace(width=width, height=height, **changes)
        self.scene.draw(self.figure)
        self.figure.canvas.draw_idle()
