"""Drawn circles and triangles, with a chequered background as the shortcut."""

import random

from PIL import Image, ImageDraw


def draw_shape(shape, board, rng):
    image = Image.new("RGB", (224, 224), (rng.randint(110, 145),) * 3)
    draw = ImageDraw.Draw(image)
    if board:
        side = rng.choice([22, 28, 32])
        for x in range(0, 224, side):
            for y in range(0, 224, side):
                draw.rectangle((x, y, x + side, y + side), "white" if (x + y) // side % 2 else "black")
    centre, radius = (rng.randint(85, 140), rng.randint(85, 140)), rng.randint(50, 70)
    colour = rng.choice(["red", "blue", "green", "orange"])
    draw.regular_polygon((centre, radius), 3 if shape == "triangle" else 60, rng.randint(0, 359), colour)
    return image


def draw_shapes(root):
    rng = random.Random(0)
    for shape in ("circle", "triangle"):
        (root / shape).mkdir(parents=True)
        for number in range(24):
            draw_shape(shape, (shape == "circle") != (number == 0), rng).save(root / shape / f"{number}.png")
    return root
