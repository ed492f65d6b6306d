"""Public datasets, downloaded into the layout that `--data` reads."""

from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from posearena.datasets.unpack import unpack
from posearena.errors import InputError
from posearena.formats.mpii.release import GROUPS_FILE, RELEASE_FILE
from posearena.progress import Progress, say

TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Archive:
    """One download.

    Attributes:
        only: If given, the only files to unpack, by their paths in the dataset's folder.
        optional: The dataset is usable without it.
    """

    url: str
    only: tuple[str, ...] = ()
    optional: bool = False

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


# COCO's own host name has no valid certificate; this is the same bucket over HTTPS.
_COCO = "https://s3.amazonaws.com/images.cocodataset.org"
_MPII = "https://datasets.d2.mpi-inf.mpg.de/andriluka14cvpr"
_MPII_KIT = "http://human-pose.mpi-inf.mpg.de/results/mpii_human_pose/evalMPII.zip"
_COCO_VAL = (
    Archive(
        f"{_COCO}/annotations/annotations_trainval2017.zip",
        tuple(f"annotations/person_keypoints_{split}2017.json" for split in ("train", "val")),
    ),
    Archive(f"{_COCO}/zips/val2017.zip"),
)
DATASETS = {
    "coco": (*_COCO_VAL, Archive(f"{_COCO}/zips/train2017.zip")),
    "coco-val": _COCO_VAL,
    "mpii": (
        Archive(f"{_MPII}/mpii_human_pose_v1_u12_2.zip", (RELEASE_FILE,)),
        Archive(f"{_MPII}/mpii_human_pose_v1.tar.gz"),
        Archive(_MPII_KIT, (GROUPS_FILE,), optional=True),
    ),
}


def download(name: str, out: Path | str, mirror: str | None = None) -> None:
    """Download and unpack one of `DATASETS`. Run again, it goes on from where it stopped.

    `mirror` is the address of a folder that holds the same archives under the same names.
    """
    if name not in DATASETS:
        raise InputError(f"the dataset must be one of {', '.join(DATASETS)}, not {name!r}")
    if mirror and not mirror.startswith(("http://", "https://")):
        raise InputError(f"the mirror must be an http:// or https:// address, not {mirror!r}")
    for archive in DATASETS[name]:
        url = f"{mirror.rstrip('/')}/{archive.name}" if mirror else archive.url
        try:
            _install(archive, url, Path(out))
        except InputError as error:
            if not archive.optional:
                raise
            say(f"Going on without {', '.join(archive.only)}: {error}")


def _install(archive: Archive, url: str, out: Path) -> None:
    file = out / ".downloads" / archive.name
    receipt = file.with_name(f"{file.name}.unpacked")
    if receipt.exists():
        say(f"{archive.name} is already unpacked (delete {receipt} to get it again)")
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if not file.exists():
        _fetch(url, file)
    unpack(file, out, archive.only)
    receipt.touch()
    file.unlink()


def _fetch(url: str, file: Path) -> None:
    """Reconnect for as long as each attempt gets further than the last."""
    part = file.with_name(f"{file.name}.part")
    part.touch()
    say(f"Downloading {url}")
    while True:
        had = part.stat().st_size
        try:
            _fetch_rest(url, part, had)
        except (OSError, HTTPException) as error:
            if part.stat().st_size <= had:
                raise InputError(f"{url}: {error}. Run the command again to resume") from None
        else:
            part.rename(file)
            return


def _fetch_rest(url: str, part: Path, had: int) -> None:
    try:
        request = Request(url, headers={"Range": f"bytes={had}-"} if had else {})
        response = urlopen(request, timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Nothing is left to get. The archive's checksums will vouch for what is here.
        raise
    resumed = response.status == HTTPStatus.PARTIAL_CONTENT
    with response, part.open("ab" if resumed else "wb") as sink:
        total = None if response.length is None else sink.tell() + response.length
        with Progress(part.stem, total) as progress:
            while block := response.read1(_BLOCK_BYTES):
                sink.write(block)
                progress.update(sink.tell(), f"{sink.tell() / 1e6:,.0f} MB")
        if total and sink.tell() < total:
            raise ConnectionError(f"the connection closed at byte {sink.tell():,} of {total:,}")
