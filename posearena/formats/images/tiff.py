"""The pages of a TIFF file, each as a small TIFF of its own.

Pillow and libtiff go through all of a stack's directories for every page, which takes quadratic
time. They also print when a file is cut short, and know nothing of ImageJ's large stacks.
"""

import os
import re
import struct
from typing import BinaryIO, NamedTuple

from PIL.ExifTags import Base as Tag

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_LONG = 4
_INTEGERS = {1: "B", 3: "H", _LONG: "I", 16: "Q"}
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, _LONG: 4, 5: 8, 7: 1, 16: 8}
_THUMBNAIL_OR_MASK = 0b101
_IMAGEJ_COUNT = re.compile(rb"ImageJ=.*?\nimages=(\d+)", re.DOTALL)
_BLOCKS = {Tag.StripOffsets: Tag.StripByteCounts, Tag.TileOffsets: Tag.TileByteCounts}
_PIXEL_TAGS = {
    Tag.ImageWidth, Tag.ImageLength, Tag.BitsPerSample, Tag.Compression, Tag.FillOrder,
    Tag.PhotometricInterpretation, Tag.Orientation, Tag.SamplesPerPixel, Tag.RowsPerStrip,
    Tag.MaxSampleValue, Tag.PlanarConfiguration, Tag.T4Options, Tag.T6Options, Tag.Predictor,
    Tag.ColorMap, Tag.TileWidth, Tag.TileLength, Tag.ExtraSamples, Tag.SampleFormat,
    Tag.JPEGTables, Tag.YCbCrCoefficients, Tag.YCbCrSubSampling, Tag.ReferenceBlackWhite,
}  # fmt: skip


class Page(NamedTuple):
    """Where a page's directory is, and how many bytes its pixels lie past those listed there."""

    directory: int
    shift: int = 0


class _Field(NamedTuple):
    type: int
    length: int
    value: bytes  # Or its offset, if it does not fit.


class Tiff:
    """An open TIFF or BigTIFF file. Whatever lies beyond its end raises ValueError."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        self._signature = self._read(0, 4)
        self._order = "<" if self._signature.startswith(b"II") else ">"
        big = b"+" in self._signature
        self._offset = struct.Struct(self._order + ("Q" if big else "I"))
        self._count = struct.Struct(self._order + ("Q" if big else "H"))
        self._entry = struct.Struct(self._order + ("HHQ8s" if big else "HHI4s"))
        self._first = self._number(self._offset.size, self._offset)

    def pages(self) -> list[Page]:
        """Every page but thumbnails and masks. The last is unreadable if the file is cut short."""
        pages, seen, position = [], {0}, self._first
        while position not in seen:
            seen.add(position)
            try:
                fields, following = self._directory(position)
            except ValueError:
                pages.append(Page(position))
                break
            minor = sum(self._integers(fields, Tag.NewSubfileType)) & _THUMBNAIL_OR_MASK
            if not minor and self._integers(fields, Tag.SubfileType) != (2,):
                pages.append(Page(position))
            position = following
        return max(pages or [Page(self._first)], self._imagej_pages(), key=len)

    def _imagej_pages(self) -> list[Page]:
        """ImageJ stores pixels back to back, and lists only the first page of a stack over 4 GB."""
        fields, following = self._directory(self._first)
        description = fields.get(Tag.ImageDescription)
        stated = description and _IMAGEJ_COUNT.match(self._value(description))
        if not stated or self._integers(fields, Tag.Compression) not in ((), (1,)):
            return []
        _, blocks = self._blocks(fields)
        start, size = blocks[0][0], sum(length for _, length in blocks)
        if not size or 0 < following < start + int(stated[1]) * size:
            return []
        count = min(int(stated[1]), (self._size - start) // size + 1)
        return [Page(self._first, page * size) for page in range(count)]

    def alone(self, page: Page, plane: int | None = None) -> bytes:
        """A TIFF file of this page's pixels, or of one of its separate colour planes as grey."""
        fields, _ = self._directory(page.directory)
        offsets_tag, blocks = self._blocks(fields)
        if plane is not None:
            each = len(blocks) // self._integers(fields, Tag.SamplesPerPixel)[0]
            blocks = blocks[plane * each :][:each]
            fields.pop(Tag.ExtraSamples, None)
            for tag in Tag.SamplesPerPixel, Tag.PhotometricInterpretation, Tag.PlanarConfiguration:
                fields[tag] = _Field(_LONG, 1, self._pack("I", 1))
        if sum(length for _, length in blocks) > self._size:
            raise ValueError("it is damaged or cut short")
        body, offsets = bytearray(8), []
        for offset, length in blocks:
            offsets.append(len(body))
            body += self._read(offset + page.shift, length)
        kept = {
            number: field._replace(value=self._value(field))
            for number, field in fields.items()
            if number in _PIXEL_TAGS
        }
        lengths = [length for _, length in blocks]
        for tag, numbers in (offsets_tag, offsets), (_BLOCKS[offsets_tag], lengths):
            kept[tag] = _Field(_LONG, len(numbers), self._pack(f"{len(numbers)}I", *numbers))
        directory = self._pack("H", len(kept))
        for number, (kind, count, value) in sorted(kept.items()):
            if len(value) > 4:
                body += value
                value = self._pack("I", len(body) - len(value))
            directory += self._pack("HHI4s", number, kind, count, value)
        body[:8] = self._signature[:2] + self._pack("HI", 42, len(body))
        return b"".join([body, directory, bytes(4)])

    def _directory(self, position: int) -> tuple[dict[int, _Field], int]:
        """The fields by tag, and the position of the next directory or 0."""
        start, size = position + self._count.size, self._entry.size
        table = self._read(start, self._number(position, self._count) * size)
        entries = self._entry.iter_unpack(table)
        fields = {tag: _Field(kind, *rest) for tag, kind, *rest in entries if kind in _TYPE_BYTES}
        return fields, self._number(start + len(table), self._offset)

    def _blocks(self, fields: dict[int, _Field]) -> tuple[Tag, list[tuple[int, int]]]:
        """The tag that lists the strips or tiles, and the offset and length of each."""
        tag = Tag.TileOffsets if Tag.TileOffsets in fields else Tag.StripOffsets
        offsets, lengths = self._integers(fields, tag), self._integers(fields, _BLOCKS[tag])
        if len(offsets) == 1 and not lengths:  # Simple writers leave a lone strip's length out.
            lengths = (self._size - offsets[0],)
        if not offsets or len(offsets) != len(lengths):
            raise ValueError("it is damaged or cut short")
        return tag, list(zip(offsets, lengths, strict=True))

    def _integers(self, fields: dict[int, _Field], tag: int) -> tuple[int, ...]:
        if (field := fields.get(tag)) is None or field.type not in _INTEGERS:
            return ()
        value = self._value(field)
        return struct.unpack(f"{self._order}{field.length}{_INTEGERS[field.type]}", value)

    def _value(self, field: _Field) -> bytes:
        size = field.length * _TYPE_BYTES[field.type]
        if size <= len(field.value):
            return field.value[:size]
        return self._read(self._offset.unpack(field.value)[0], size)

    def _pack(self, layout: str, *values: int | bytes) -> bytes:
        return struct.pack(self._order + layout, *values)

    def _number(self, position: int, layout: struct.Struct) -> int:
        return layout.unpack(self._read(position, layout.size))[0]

    def _read(self, position: int, size: int) -> bytes:
        if not 0 <= size <= self._size - position:
            raise ValueError("it is damaged or cut short")
        self._file.seek(position)
        return self._file.read(size)
