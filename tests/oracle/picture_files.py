"""Writes picture files of every kind, each with the pixels that vLLM reads from it, and torchvision's resizings."""

import io
import random
import struct
import zlib

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms.v2 import functional
from transformers.image_utils import pil_torch_interpolation_mapping


def scene(width, height, channels=3):
    """Gradients, hard edges and noise, so that a wrong weight or a wrong turn shows."""
    y, x = np.mgrid[:height, :width]
    planes = [x * 255 // width, y * 255 // height, (x // 5 + y // 3) % 2 * 255, (x * 7 + y * 3) % 256]
    noise = np.random.default_rng(width * height).integers(-20, 20, (height, width, channels))
    return (np.stack(planes[:channels], -1) + noise).clip(0, 255).astype(np.uint8)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def wide_png(samples):
    """Pillow writes no PNG with 16-bit colour."""
    height, width, channels = samples.shape
    header = struct.pack(">IIBBBBB", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + (row.astype(np.uint16) * 256 + 99).astype(">u2").tobytes() for row in samples)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def on_white(image):
    rgba = ImageOps.exif_transpose(image).convert("RGBA")
    white = Image.new("RGB", rgba.size, "white")
    white.paste(rgba, mask=rgba.split()[3])
    return white


def files():
    rgb, rgba = Image.fromarray(scene(67, 45)), Image.fromarray(scene(67, 45, 4))
    frames = {"save_all": True, "append_images": [ImageOps.mirror(rgb)]}
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]:
        yield f"{mode}.png", saved(rgba.convert(mode), "PNG")
    yield "4-bit.png", saved(rgb.quantize(16), "PNG", bits=4)
    yield "clear-index.png", saved(rgb.quantize(16), "PNG", transparency=3)
    yield "clear-grey.png", saved(rgb.convert("L"), "PNG", transparency=128)
    yield "animated.png", saved(rgb, "PNG", **frames)
    for mode in ["L", "CMYK"]:
        yield f"{mode}.jpg", saved(rgb.convert(mode), "JPEG")
    for subsampling in range(3):
        yield f"subsampled-{subsampling}.jpg", saved(rgb, "JPEG", subsampling=subsampling)
    yield "progressive.jpg", saved(rgb, "JPEG", progressive=True)
    yield "restarts.jpg", saved(rgb, "JPEG", restart_marker_blocks=2)
    yield "with-a-tail.jpg", saved(rgb, "JPEG") + b"\0\0\0\x18ftypmp42\xff\xda"
    yield "two-pictures.jpg", saved(rgb, "MPO", **frames)
    yield "with-a-thumbnail.jpg", saved(rgb, "JPEG", comment=saved(rgb.resize((8, 8)), "JPEG"))
    for name, image in [("RGB", rgb), ("RGBA", rgba)]:
        yield f"lossy-{name}.webp", saved(image, "WEBP")
        yield f"lossless-{name}.webp", saved(image, "WEBP", lossless=True)
    yield "animated.webp", saved(rgb, "WEBP", lossless=True, **frames)
    yield "animated-lossy.webp", saved(rgb, "WEBP", **frames)
    yield "still.gif", saved(rgb, "GIF", interlace=False)
    yield "clear.gif", saved(rgb.quantize(16), "GIF", transparency=3)
    yield "animated.gif", saved(rgb, "GIF", **frames)
    for orientation in range(10):
        exif = Image.Exif()
        exif[0x112] = orientation
        for kind, ending in [("JPEG", "jpg"), ("PNG", "png"), ("WEBP", "webp")]:
            yield f"turned-{orientation}.{ending}", saved(rgb, kind, exif=exif)


def write_files(folder):
    """Gives each file's name and size. Its pixels are beside it."""
    pictures = [(name, file, on_white(Image.open(io.BytesIO(file)))) for name, file in files()]
    for channels in range(1, 5):
        # Pillow clips 16-bit grey to white, so the same picture in 8 bits is the reference.
        samples = scene(67, 45, channels)
        pictures.append((f"16-bit-{channels}.png", wide_png(samples), on_white(Image.fromarray(samples.squeeze()))))
    for name, file, image in pictures:
        (folder / name).write_bytes(file)
        (folder / f"{name}.rgb").write_bytes(image.tobytes())
    return [{"name": name, "size": image.size} for name, _, image in pictures]


def write_resizings(folder, count, seed):
    """Random boxes of one turned picture, at random sizes."""
    choose = random.Random(seed)
    exif = Image.Exif()
    exif[0x112] = 6
    file = saved(Image.fromarray(scene(300, 400)), "PNG", exif=exif)
    (folder / "source.png").write_bytes(file)
    source = functional.pil_to_tensor(on_white(Image.open(io.BytesIO(file))))
    cuts = []
    with (folder / "resizings.rgb").open("wb") as out:
        for index in range(count):
            width, height = choose.randint(1, 400), choose.randint(1, 300)
            left, top = choose.randint(0, 400 - width), choose.randint(0, 300 - height)
            size = [choose.choice([side, choose.randint(1, 9), choose.randint(1, 500)]) for side in (width, height)]
            box = source[:, top : top + height, left : left + width]
            resized = functional.resize(box, size[::-1], pil_torch_interpolation_mapping[index % 4], antialias=True)
            out.write(torch.movedim(resized, 0, -1).numpy().tobytes())
            cuts.append({"box": [left, top, width, height], "size": size, "filter": index % 4})
    return cuts
