"""Videos made with PyAV alone."""

from fractions import Fraction

import av
import numpy as np


def encode(
    path, pictures, codec="libx264", *, rate=25, times=None, pixels=None, sound=0, prepare=None,
    muxer=None, **options,
):  # fmt: skip
    """`times` are in ticks of 1 / `rate`, `sound` is in seconds, and `options` are the codec's."""
    frames = [av.VideoFrame.from_ndarray(image, format=pixels or "rgb24") for image in pictures]
    with av.open(str(path), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, rate, options)
        context = stream.codec_context
        context.width, context.height = frames[0].width, frames[0].height
        context.pix_fmt = {None: "yuv420p", "rgb48le": "gbrp16le"}.get(pixels, pixels)
        context.thread_count = 1
        if prepare:
            prepare(stream)
        if sound:
            audio = container.add_stream(container.default_audio_codec, 48000, layout="mono")
            audio.codec_context.bit_rate = 64000
            silence = np.zeros((1, int(48000 * sound)), np.int16)
            samples = av.AudioFrame.from_ndarray(silence, "s16", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux([*audio.encode(samples), *audio.encode()])
        for time, frame in zip(times or range(len(frames)), frames, strict=True):
            frame.pts, frame.time_base = time, 1 / Fraction(rate)
            if pixels:
                frame.colorspace, frame.color_range = context.colorspace, context.color_range
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
