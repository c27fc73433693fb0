from contextlib import ExitStack

import pytest
from made_up_class import OTHER_DOT, Instructor, Marker, script

from grader.review.access import Site, invite, token_digest
from grader.review.live_folder import LiveFolder
from grader.review.server import make_application

PLOT = "x = range(9)\nplt.plot(x, costs)"
CLASS = {
    "ada.py": script("It shrinks $w^2$.", PLOT, slip="a missing factor", name="Ada Lovelace"),
    "ben.py": script("It shrinks $w^2$.  ", PLOT, slip="a missing factor", cell=7, name="Ben Okri"),
    "cyd.py": script("Because of bias.", PLOT, OTHER_DOT, slip="a wrong sign"),
    "dev.py": script(signature="one"),
    "eve.py": script(signature="two"),
    "fay.py": script("No idea."),
}


@pytest.fixture
def staff(tmp_path):
    return Instructor(tmp_path, CLASS)


@pytest.fixture
def serve(monkeypatch):
    """Opens an instructor's folder in this process. Gives its owner, Tam, and a second marker, Uma."""
    # The server's "moment" with the lock may be long on a busy machine.
    monkeypatch.setattr("grader.classroom.folder.LOCK_SECONDS", 200)
    with ExitStack() as stack:

        def serve(staff):
            folder = stack.enter_context(LiveFolder(staff.out))
            with folder.transaction() as marking:
                token = invite(marking.record, "Uma", "Tam")
            client = make_application(Site(folder, "Tam", token_digest("secret"))).test_client()
            return Marker(client, "secret"), Marker(client, token)

        serve.stop = stack.close
        yield serve
