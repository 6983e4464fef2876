"""What a reader does with a report, and sees in it."""

_FRAMES = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
_BITS_AT = """async (points) => {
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
}"""
_COLOUR_UNDER_POINT = """() => {
  const { offsetLeft, offsetTop, offsetWidth } = document.getElementById("handle");
  const [x, y] = [offsetLeft, offsetTop].map(p => (p + offsetWidth / 2) * devicePixelRatio);
  const copy = new OffscreenCanvas(1, 1).getContext("2d");
  copy.drawImage(document.getElementById("map-canvas"), -x, -y);
  return [...copy.getImageData(0, 0, 1, 1).data];
}"""


class Reader:
    def __init__(self, page):
        self.page = page
        self.settle()

    def settle(self):
        self.page.evaluate(_FRAMES)

    def text(self, selector):
        self.settle()
        return " ".join(self.page.inner_text(selector).split())

    def type(self, *point):
        for index, value in enumerate(point):
            self.page.fill(f"#x{index}", value)

    def value(self, index):
        self.settle()
        return self.page.input_value(f"#x{index}")

    def bits_at(self, points):
        return self.page.evaluate(_BITS_AT, points)

    def hue_under_point(self):
        self.settle()
        self.page.wait_for_selector("#map[aria-busy=false]")
        red, _, blue, opacity = self.page.evaluate(_COLOUR_UNDER_POINT)
        assert opacity == 255
        return "blue" if blue > red + 20 else "orange" if red > blue + 20 else "grey"

    def scrolls_sideways(self):
        self.settle()
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
