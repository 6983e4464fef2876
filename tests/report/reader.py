"""What a reader does with a report, and sees in it."""

import base64
import subprocess

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

# The page's policy forbids every request, so an attempt at one shows as a violation.
WATCH_FOR_PROBLEMS = """() => {
  window.problems = [];
  addEventListener("error", (event) => problems.push(`${event.message}`), true);
  addEventListener("unhandledrejection", (event) => problems.push(`${event.reason}`));
  addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI), true);
}"""
_PROBLEMS = "return [...problems, ...performance.getEntriesByType('resource').map(r => r.name)]"
_FRAMES = "return new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
_BITS_AT = """return (async (points) => {
  const words = [];
  for (const point of points) {
    point.forEach((text, i) => {
      const field = document.getElementById(`x${i}`);
      field.value = text;
      field.dispatchEvent(new Event("input"));
    });
    await new Promise(requestAnimationFrame);
    words.push([...document.getElementById("scores").rows].map(row => row.cells[3].textContent));
  }
  return words;
})(arguments[0])"""
_COLOUR_UNDER_POINT = """
  const { offsetLeft, offsetTop, offsetWidth } = document.getElementById("handle");
  const [x, y] = [offsetLeft, offsetTop].map(p => (p + offsetWidth / 2) * devicePixelRatio);
  const copy = new OffscreenCanvas(1, 1).getContext("2d");
  copy.drawImage(document.getElementById("map-canvas"), -x, -y);
  return [...copy.getImageData(0, 0, 1, 1).data];
"""
_CUT_OFF = """
  const isCut = (node) => {
    const box = node.getBoundingClientRect();
    const frame = (node.ownerSVGElement ?? node.parentNode.closest(".card, body"))
      .getBoundingClientRect();
    const hides = node instanceof HTMLElement && node.clientWidth &&
      node.scrollWidth > node.clientWidth + 1;
    return box.width && (hides || box.left < frame.left - 1 || box.right > frame.right + 1);
  };
  const nodes = document.querySelectorAll(
    "main :is(p, dd, li, th, td:not(.ticks), code, input, select, button, img, text, .scroll)");
  return [...nodes].filter(n => !n.closest(".hidden") && isCut(n)).map(n => n.outerHTML);
"""


class Reader:
    def __init__(self, driver, path, width=1200, height=1600):
        self.driver, self.run = driver, driver.execute_script
        size = {"width": width, "height": height}  # narrower than a window can be
        driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=size)
        driver.get(path.as_uri())
        self.settle()

    def problems(self):
        return self.run(_PROBLEMS)

    def settle(self):
        self.run(_FRAMES)

    def find(self, selector):
        self.settle()
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return " ".join(self.find(selector).get_property("innerText").split())

    def fill(self, selector, text):
        field = self.find(selector)
        self.run("arguments[0].focus(); arguments[0].select()", field)
        ActionChains(self.driver, duration=0).send_keys(text).perform()

    def type(self, *point):
        for index, value in enumerate(point):
            self.fill(f"#x{index}", value)

    def value(self, index):
        return self.find(f"#x{index}").get_property("value")

    def slide_to_end(self, index):
        self.find(f"[aria-label='x{index} slider']").send_keys(Keys.END)

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def chosen(self, selector):
        return self.run("return arguments[0].selectedOptions[0].text", self.find(selector))

    def touch_map(self, kind, *places):
        """Presses at the first place and lifts at the last. Each is a share of the map's sides."""
        frame = self.find("#map")
        self.run("arguments[0].scrollIntoView({block: 'center'})", frame)
        actions = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        for k, (x, y) in enumerate(places):
            offsets = (x - 0.5) * frame.size["width"], (y - 0.5) * frame.size["height"]
            actions.pointer_action.move_to(frame, *offsets)
            if k == 0:
                actions.pointer_action.pointer_down()
        actions.pointer_action.pointer_up()
        actions.perform()

    def bits_at(self, points):
        return self.run(_BITS_AT, points)

    def wait_for_map(self):
        self.settle()
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: not self.all("#map[aria-busy=true]"))

    def hue_under_point(self):
        self.wait_for_map()
        red, _, blue, opacity = self.run(_COLOUR_UNDER_POINT)
        assert opacity == 255
        return "blue" if blue > red + 20 else "orange" if red > blue + 20 else "grey"

    def printed(self, folder):
        """The page's text on paper, line by line."""
        (folder / "page.pdf").write_bytes(base64.b64decode(self.driver.print_page()))
        command = ["pdftotext", "-layout", "page.pdf", "-"]
        text = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
        return [line.split() for line in text.decode().splitlines()]

    def boxes(self, selector):
        script = "return arguments[0].map(node => node.getBoundingClientRect().toJSON())"
        return self.run(script, self.all(selector))

    def scrolls_sideways(self):
        self.settle()
        return self.run(
            "const page = document.documentElement; return page.scrollWidth > innerWidth"
        )

    def cut_off(self):
        """Whatever reaches past its card or drawing, or hides a part of its own text."""
        self.wait_for_map()
        return self.run(_CUT_OFF)
