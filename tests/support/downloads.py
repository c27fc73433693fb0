"""Made-up downloads of course sites."""

import io
import zipfile

from support.commands import write_files


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name if isinstance(name, zipfile.ZipInfo) else _dated(name, method), data)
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
