"""Made-up downloads of course sites."""

import io
import tarfile
import zipfile

from support.commands import write_files


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name if isinstance(name, zipfile.ZipInfo) else _dated(name, method), data)
    return content.getvalue()


def zipped_in(encoding, files):
    """A zip as Windows makes it, with names in the local code page and no mark of that."""
    stand_ins = {
        name: f"{number}".ljust(len(name.encode(encoding)), "#") for number, name in enumerate(files)
    }
    content = zipped({stand_ins[name]: data for name, data in files.items()})
    for name, stand_in in stand_ins.items():
        content = content.replace(stand_in.encode(), name.encode(encoding))
    return content


def tarred(files, mode="w:gz"):
    """`files` maps names, or TarInfo objects, to text."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        for name, text in files.items():
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
    return content.getvalue()


def _dated(name, method):
    info = zipfile.ZipInfo(name)
    info.compress_type = method
    return info


def write_class(place, files, as_zip=False):
    """Writes the files as a folder, or as a zip beside where it would be."""
    if as_zip:
        place.with_suffix(".zip").write_bytes(zipped(files))
        return place.with_suffix(".zip")
    return write_files(place, files)
