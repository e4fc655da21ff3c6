"""Small images, and the forms in which they are sent."""

import base64
import hashlib
import io
import random

import PIL.Image


def picture(colour="red", kind="PNG", size=(32, 24), mode="RGB"):
    file = io.BytesIO()
    PIL.Image.new(mode, size, colour).save(file, kind)
    return file.getvalue()


def noise(seed):
    """About 120 kB."""
    file = io.BytesIO()
    PIL.Image.frombytes("RGB", (200, 200), random.Random(seed).randbytes(120_000)).save(file, "PNG", compress_level=0)
    return file.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


def data_url(data, kind="png"):
    return f"data:image/{kind};base64,{encoded(data)}"


def part(data, kind="png"):
    return {"type": "image_url", "image_url": {"url": data_url(data, kind)}}


def text(words):
    return {"type": "text", "text": words}


def entry(data, at, suffix="png"):
    """As a record has it."""
    return {"file": f"images/{hashlib.sha256(data).hexdigest()}.{suffix}", "at": at}


RED, BLUE = picture("red"), picture("blue")
