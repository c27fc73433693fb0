"""Gives each student an id that no other has, whatever the letter case or Unicode form."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence

from grader.intake.filenames import fold


def unique_ids(wanted: Sequence[tuple[str, str]], taken: Collection[str] = ()) -> list[str]:
    """The id for each (wish, what sets this student apart).

    No namesake keeps the bare name. If one did, a newcomer could take over another's adjustments.
    """
    used = {fold(name) for name in taken}
    wishes = Counter(fold(wish) for wish, _ in wanted)
    shared = {wish for wish, count in wishes.items() if count > 1 or wish in used}
    used.update(wishes)
    ids = []
    for wish, owner in wanted:
        name = wish
        if fold(wish) in shared:
            mark = owner.encode("utf-8", "replace")
            while fold(name) in used:
                mark = hashlib.sha256(mark).digest()
                name = f"{wish}-{mark.hex()[:6]}"
            used.add(fold(name))
        ids.append(name)
    return ids
